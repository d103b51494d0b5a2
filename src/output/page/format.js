// Numbers as heapcore's text reports write them.

export function grouped(number) {
  return Math.round(number).toLocaleString("en-US");
}

export function counted(count, noun) {
  return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function size(bytes) {
  const units = ["kB", "MB", "GB", "TB", "PB", "EB"];
  if (bytes < 1000)
    return `${Math.floor(bytes)} B`;
  let value = bytes / 1000;
  for (; value >= 999.95; value /= 1000)
    units.shift();
  return `${value.toFixed(1)} ${units[0]}`;
}

export function change(bytes) {
  return bytes ? `${bytes > 0 ? "+" : "\u2212"}${size(Math.abs(bytes))}` : "0";
}

export function percent(part, whole) {
  const share = whole ? 100 * part / whole : 0;
  if (part && share < 0.1)
    return "<0.1%";
  return part < whole && share > 99.9 ? ">99.9%" : `${Number(share.toFixed(1))}%`;
}

export function duration(microseconds) {
  const units = [[864e8, "d"], [36e8, "h"], [6e7, "min"], [1e6, "s"], [1e3, "ms"]];
  const [length, unit] = units.find(([least]) => microseconds >= least) || [1, "\u00b5s"];
  return `${Number((microseconds / length).toFixed(1))} ${unit}`;
}

// As "4 min 30 s", for the time between snapshots.
export function timeSpan(milliseconds) {
  const units = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];
  const seconds = Math.round(milliseconds / 1000);
  if (seconds < 10)
    return duration(1000 * milliseconds);
  const at = units.findIndex(([length]) => seconds >= length);
  const [[large, largeUnit], [small, smallUnit] = []] = units.slice(at);
  const rest = small ? Math.floor(seconds % large / small) : 0;
  return `${Math.floor(seconds / large)} ${largeUnit}${rest ? ` ${rest} ${smallUnit}` : ""}`;
}

// In UTC, so that everyone who reads the page sees the same.
export function dateAndTime(isoDate) {
  return `${isoDate.slice(0, 10)} ${isoDate.slice(11, 19)} UTC`;
}

export function capitalized(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}

export function sentence(text) {
  return /[.!?]$/.test(text) ? text : `${text}.`;
}
