// Clocks, and writing and reading times as people do.
#pragma once

#include <heapcore/util/text.h>

// Seconds from an arbitrary start. It never jumps.
double hc_clock(void);
// When work that was last due at `due`, and has just finished, is due again. Where it took too
// long, half an interval still stays free.
double hc_next_turn(double due, double interval);
// Milliseconds since 1970, by the wall clock.
uint64_t hc_date_now(void);
#define HC_LATEST_DATE 253402300799999ULL // the end of the year 9999

// Above zero, in seconds unless it ends in ms, s, m, min, h or d. Parts may follow each other:
// "1h30m".
bool hc_parse_duration(const char *text, double *seconds);
struct hc_number hc_human_duration(uint64_t milliseconds); // 250 ms, 2.5 s, 4 min 30 s, 2 h 5 min

// A change over this time, scaled to an hour; 0 for no time.
int64_t hc_per_hour(int64_t change, uint64_t milliseconds);

// Both in the form 2031-05-17T09:30:00.250Z.
struct hc_number hc_iso_date(uint64_t date);
bool hc_parse_iso_date(const char *text, uint64_t *date);
struct hc_number hc_local_time_of_day(uint64_t date); // 09:30:00
