// Formats numbers for display.

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });

export const number = (value) => (value < 10 ? short.format(value) : whole.format(Math.round(value)));

export const percent = (share) => (share > 0 && share < 0.001 ? "<0.1%" : `${number(share * 100)}%`);

export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

export const clock = (date) => date.toLocaleTimeString([], { hourCycle: "h23" });

export const duration = (seconds) => (seconds < 1 ? `${number(seconds * 1000)} ms` : `${number(seconds)} s`);

export const size = (bytes) => (bytes < 2 ** 20 ? `${number(bytes / 1024)} KiB` : `${number(bytes / 2 ** 20)} MiB`);
