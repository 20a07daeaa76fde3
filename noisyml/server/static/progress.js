// The side panel: counts, intervals and advice. It is asked for after the next row is in view, never before.
import { ask, byId, element, percent, whole } from "./dom.js";

const PAUSE = 250; // milliseconds after an answer; quick answers share one measurement
const WHILE_FITTING = 700;

function bar([estimate, lower, upper], end) {
  const range = element("span", "range"), point = element("span", "point");
  range.style.left = `${(100 * lower) / end}%`;
  range.style.width = `${(100 * (upper - lower)) / end}%`;
  point.style.left = `${(100 * estimate) / end}%`;
  return element("span", "bar", range, point);
}

export class ProgressPanel {
  constructor(about, onLearned) {
    Object.assign(this, { about, onLearned });
    if (about.is_one_class) {
      byId("errors-title").textContent = "Rows with a wrong class in all the data";
      byId("rates").classList.add("one-class");
    }
    if (about.has_votes) byId("errors-title").append(about.is_one_class ? ", by most votes" : ", in all votes");
    this.measure();
  }

  refresh(pause = PAUSE) {
    this.isStale = true;
    this.timer ??= setTimeout(() => this.measure(), pause);
  }

  async measure() {
    const wasFitting = this.isFitting;
    this.isStale = this.isFitting = false;
    try {
      const progress = await ask("progress");
      this.isFitting = progress.is_fitting;
      this.draw(progress);
      if (wasFitting && !this.isFitting) this.onLearned();
    } catch (error) {
      byId("advice").textContent = `These figures are out of date. ${error.message}`;
    }
    this.timer = null;
    if (this.isStale || this.isFitting) this.refresh(this.isStale ? PAUSE : WHILE_FITTING);
  }

  draw(progress) {
    const { errors, rates } = progress;
    const counts = { measured: progress.n_measured, suspects: progress.n_suspects, unsure: progress.n_unsure, found: progress.n_wrong_labels };
    for (const [name, count] of Object.entries(counts)) byId(`n-${name}`).textContent = whole(count);
    byId("n-found").title = `in ${whole(progress.n_wrong_rows)} rows`;

    // Figures that the newest answers have overtaken are withheld until the next fit.
    const isShown = errors && errors[1] + 0.5 >= progress.n_wrong_labels;
    const range = isShown && ` between ${whole(errors[1])} and ${whole(errors[2])} (${percent(this.about.level)} sure)`;
    byId("errors").replaceChildren(...(isShown ? [element("b", "", `about ${whole(errors[0])}`), range] : [errors ? "Measuring" : "Not measured yet"]));
    byId("learning").textContent = progress.problem
      ? `These figures are out of date. ${progress.problem}`
      : progress.is_fitting ? "Learning from your last answers. You can go on." : "";
    byId("advice").textContent = this.advice(progress);
    byId("advice").classList.toggle("enough", progress.buys_little);

    const columns = [(line) => line.false_negative ?? line.given_as_other ?? line.sigma, (line) => line.false_positive];
    const cell = (line, rateOf) => {
      if (!rateOf(line)) return element("td", "", ...(line.sigma ? [element("span", "number", "switched")] : []));
      const [, lower, upper] = rateOf(line), scale = Math.max(...rates.map((other) => rateOf(other)?.[2] ?? 0));
      return element("td", "", bar(rateOf(line), scale), element("span", "number", `${Math.round(100 * lower)}–${percent(upper)}`));
    };
    byId("rates").hidden = !rates.length;
    byId("rates").tBodies[0].replaceChildren(
      ...rates.map((line) => {
        const name = Object.assign(element("th", "", element("bdi", "", line.name)), { title: line.name });
        return element("tr", "", name, ...columns.map((rateOf) => cell(line, rateOf)));
      }),
    );
  }

  advice({ errors, gain, buys_little }) {
    if (!errors) return "The figures appear after the first few rows under Measure.";
    if (!gain) return "Every row is checked.";
    const effect = `${this.about.next_rows} more rows narrow it by about ${percent(gain)}.`;
    return buys_little ? `More checking buys little: ${effect} To find more errors, go through the suspects.` : effect;
  }
}
