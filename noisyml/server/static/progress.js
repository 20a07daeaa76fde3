// The side panel: counts, intervals and advice. It is asked for after the next row is in view, never before.
import { ask, byId, element, percent, whole } from "./dom.js";

const PAUSE = 250; // milliseconds after an answer; quick answers share one measurement

function bar([estimate, lower, upper], end, className = "") {
  const range = element("span", "range"), point = element("span", "point");
  range.style.left = `${(100 * lower) / end}%`;
  range.style.width = `${(100 * (upper - lower)) / end}%`;
  point.style.left = `${(100 * estimate) / end}%`;
  return element("span", `bar ${className}`, range, ...(estimate === null ? [] : [point]));
}

export class ProgressPanel {
  constructor(about) {
    this.about = about;
    if (about.is_one_class) {
      byId("errors-title").textContent = "Rows with a wrong class in all the data";
      byId("rates").classList.add("one-class");
    }
    if (about.has_votes) byId("errors-title").append(", by majority vote");
    this.measure();
  }

  refresh() {
    this.isStale = true;
    this.timer ??= setTimeout(() => this.measure(), PAUSE);
  }

  async measure() {
    this.isStale = false;
    try {
      this.draw(await ask("progress"));
    } catch (error) {
      byId("advice").textContent = `These figures are out of date. ${error.message}`;
    }
    this.timer = null;
    if (this.isStale) this.refresh();
  }

  draw(progress) {
    const { errors, rates } = progress, { audit_range: before, level, tags } = this.about;
    const counts = { measured: progress.n_measured, suspects: progress.n_suspects, unsure: progress.n_unsure, found: progress.n_wrong_labels };
    for (const [name, count] of Object.entries(counts)) byId(`n-${name}`).textContent = whole(count);
    byId("n-found").title = `in ${whole(progress.n_wrong_rows)} rows`;

    byId("errors").replaceChildren(
      ...(errors ? [element("b", "", `about ${whole(errors[0])}`), ` (${percent(level)} intervals)`] : ["Not measured yet"]),
    );
    const end = Math.max(errors?.[2] ?? 0, before?.[1] ?? 0, 1);
    const line = (name, interval, className) => [
      element("span", "", name),
      bar(interval, end, className),
      element("span", "number", `${whole(interval[1])} – ${whole(interval[2])}`),
    ];
    byId("ranges").replaceChildren(...(before ? line("audit", [null, ...before], "before") : []), ...(errors ? line("now", errors) : []));
    byId("advice").textContent = this.advice(progress);
    byId("advice").classList.toggle("enough", progress.buys_little);

    const cell = (rate, kind) => {
      const [, lower, upper] = rate[kind], scale = Math.max(...rates.map((other) => other[kind][2]));
      return element("td", "", bar(rate[kind], scale), element("span", "number", `${Math.round(100 * lower)}–${percent(upper)}`));
    };
    byId("rates").hidden = !rates.length;
    byId("rates").tBodies[0].replaceChildren(
      ...rates.map((rate) => {
        const name = element("th", "", element("bdi", "", tags[rate.tag]));
        name.title = tags[rate.tag];
        return element("tr", "", name, cell(rate, "false_negative"), cell(rate, "false_positive"));
      }),
    );
  }

  advice({ errors, gain, buys_little }) {
    if (!errors) return "Intervals appear after the first few rows under Measure.";
    if (!gain) return "Every row is checked.";
    const effect = `${this.about.next_rows} more rows narrow it by about ${percent(gain)}.`;
    return buys_little ? `More checking buys little: ${effect} To find more errors, go through the suspects.` : effect;
  }
}
