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

export function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}

export function sentence(text) {
  return /[.!?]$/.test(text) ? text : `${text}.`;
}
