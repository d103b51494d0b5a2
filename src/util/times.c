#include <heapcore/util/times.h>

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum {
	MINUTE = 60,
	HOUR = 60 * MINUTE,
	DAY = 24 * HOUR,
	LONGEST_DURATION = 366 * DAY
};

double hc_clock(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double hc_next_turn(double due, double interval)
{
	return fmax(due + interval, hc_clock() + interval / 2);
}

uint64_t hc_date_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (uint64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

// In seconds; 0 for an unknown one.
static double take_unit(const char **text)
{
	static const struct {
		const char *name;
		double seconds;
	} units[] = {{"ms", 0.001}, {"s", 1},	 {"min", MINUTE},
		     {"m", MINUTE}, {"h", HOUR}, {"d", DAY}};

	for (size_t i = 0; i < HC_LENGTH(units); i++) {
		if (hc_starts_with(*text, units[i].name)) {
			*text += strlen(units[i].name);
			return units[i].seconds;
		}
	}
	return 0;
}

bool hc_parse_duration(const char *text, double *seconds)
{
	*seconds = 0;
	for (const char *part = text + strspn(text, " "); *part; part += strspn(part, " ")) {
		char *end;
		double amount = strtod(part, &end);
		if (end == part || end != part + strspn(part, "0123456789."))
			return false;
		part = end + strspn(end, " ");
		double unit = *part || *seconds > 0 ? take_unit(&part) : 1;
		if (unit <= 0)
			return false;
		*seconds += amount * unit;
	}
	return *seconds > 0 && *seconds <= LONGEST_DURATION;
}

static struct hc_number in_two_units(uint64_t amount, const char *small, uint64_t in_large,
				     const char *large)
{
	struct hc_number number;
	unsigned whole = (unsigned)(amount / in_large), rest = (unsigned)(amount % in_large);

	if (rest)
		snprintf(number.text, sizeof(number.text), "%u %s %u %s", whole, large, rest,
			 small);
	else
		snprintf(number.text, sizeof(number.text), "%u %s", whole, large);
	return number;
}

struct hc_number hc_human_duration(uint64_t milliseconds)
{
	uint64_t seconds = (milliseconds + 500) / 1000, minutes = (seconds + MINUTE / 2) / MINUTE;
	struct hc_number number;

	if (milliseconds < 1000)
		snprintf(number.text, sizeof(number.text), "%u ms", (unsigned)milliseconds);
	else if (seconds < MINUTE)
		snprintf(number.text, sizeof(number.text), "%.2g s", (double)milliseconds / 1000);
	else if (seconds < HOUR)
		return in_two_units(seconds, "s", MINUTE, "min");
	else if (minutes < 2 * DAY / MINUTE)
		return in_two_units(minutes, "min", HOUR / MINUTE, "h");
	else
		return in_two_units((seconds + HOUR / 2) / HOUR, "h", DAY / HOUR, "days");
	return number;
}

int64_t hc_per_hour(int64_t change, uint64_t milliseconds)
{
	const double largest = 0x1p62;

	if (!milliseconds)
		return 0;
	return llround(
		fmax(-largest, fmin((double)change * HOUR * 1000 / (double)milliseconds, largest)));
}

struct hc_number hc_iso_date(uint64_t date)
{
	time_t seconds = (time_t)(date / 1000);
	struct hc_number number = {0};
	struct tm parts = {0};

	gmtime_r(&seconds, &parts);
	size_t length = strftime(number.text, sizeof(number.text), "%Y-%m-%dT%H:%M:%S", &parts);
	snprintf(number.text + length, sizeof(number.text) - length, ".%03uZ",
		 (unsigned)(date % 1000));
	return number;
}

bool hc_parse_iso_date(const char *text, uint64_t *date)
{
	struct tm parts = {0};
	const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
	time_t seconds = rest ? timegm(&parts) : -1;

	if (seconds < 0)
		return false;
	*date = (uint64_t)seconds * 1000;
	if (*rest == '.')
		for (uint64_t worth = 100; isdigit((unsigned char)*++rest); worth /= 10)
			*date += worth * (*rest - '0');
	return !strcmp(rest, "Z");
}

struct hc_number hc_local_time_of_day(uint64_t date)
{
	time_t seconds = (time_t)(date / 1000);
	struct hc_number number = {0};
	struct tm parts = {0};

	localtime_r(&seconds, &parts);
	strftime(number.text, sizeof(number.text), "%H:%M:%S", &parts);
	return number;
}
