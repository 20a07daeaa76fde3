// The tags of the row in view: toggling them, and finding one among hundreds.
import { byId, element } from "./dom.js";

const DIGITS = [..."1234567890"];
const MANY = 24; // with more tags, the list scrolls and the chosen ones are repeated above it
// Accents, and the vowel points of Hebrew and Arabic, may be left out. In other scripts, marks are letters.
const OPTIONAL_MARKS = /[\u0300-\u036f\u0591-\u05bd\u064b-\u065f]/gu;
const plain = (text) => text.normalize("NFKD").replace(OPTIONAL_MARKS, "").toLowerCase();
const sorted = (tags) => [...tags].sort((a, b) => a - b);

// A digit that starts a name is for that name: its key if no other starts with it, and else typed in the box.
function digitKeys(tags) {
  const starts = (digit) => tags.filter((name) => name.startsWith(digit)).length;
  const hasNumbers = tags.some((name) => /^-?\d+$/.test(name));
  return tags.map((name, at) => {
    if (DIGITS.includes(name)) return starts(name) === 1 ? name : undefined;
    return hasNumbers || at >= DIGITS.length || starts(DIGITS[at]) ? undefined : DIGITS[at];
  });
}

export class TagPicker {
  constructor({ tags, groups, is_one_class }, onChange) {
    Object.assign(this, { tags, onChange, isOneClass: is_one_class, on: new Set(), unsure: new Set() });
    this.search = byId("search");
    this.plainNames = tags.map(plain);
    this.rivals = new Map(groups.flatMap((group) => group.map((tag) => [tag, group])));
    this.keys = digitKeys(tags);
    this.chips = tags.map((_, tag) => this.chip(tag, this.keys[tag]));
    this.marked = [];
    this.found = [];
    byId("tags").append(...this.chips);
    byId("answer").classList.toggle("many", tags.length > MANY);
    byId("answer").classList.toggle("few", this.keys.every(Boolean));
    this.search.addEventListener("input", () => this.filter());
  }

  chip(tag, key) {
    const chip = element("button", "chip", ...(key ? [element("kbd", "", key)] : []), element("bdi", "", this.tags[tag]));
    chip.title = this.tags[tag];
    chip.tabIndex = this.tags.length > MANY ? -1 : 0;
    chip.setAttribute("aria-pressed", "false");
    chip.addEventListener("click", (event) => this.toggle(tag, event.shiftKey));
    return chip;
  }

  get answer() {
    return { on: sorted(this.on), unsure: sorted(this.unsure) };
  }

  set(answer, hints = this.hints) {
    const isBlank = !answer || answer.unsure.length === this.tags.length;
    this.on = new Set(isBlank ? [] : answer.on);
    this.unsure = new Set(isBlank ? [] : answer.unsure);
    this.hints = hints;
    this.clearSearch();
    byId("tags").scrollTop = 0;
    this.draw();
  }

  toggle(tag, asUnsure = false) {
    const [own, other] = asUnsure && !this.isOneClass ? [this.unsure, this.on] : [this.on, this.unsure];
    other.delete(tag);
    if (!own.delete(tag) || this.isOneClass) {
      if (own === this.on) for (const rival of this.rivals.get(tag) ?? []) this.on.delete(rival);
      own.add(tag);
    }
    this.clearSearch();
    this.draw();
  }

  // It returns false if the digit is to land in the box.
  pressDigit(key) {
    if (this.keys.includes(key)) this.toggle(this.keys.indexOf(key));
    else if (this.tags.some((name) => name.includes(key))) return this.search.focus() ?? false;
    return true;
  }

  draw() {
    const given = new Set(this.hints?.given.on), suggested = new Set(this.hints?.suggested);
    const marked = sorted(new Set([...this.on, ...this.unsure, ...given, ...suggested]));
    const dress = (chip, tag) => {
      chip.setAttribute("aria-pressed", this.unsure.has(tag) ? "mixed" : this.on.has(tag));
      chip.dataset.note = given.has(tag) ? "given" : suggested.has(tag) ? "suggested" : "";
      chip.classList.toggle("disputed", given.has(tag) !== suggested.has(tag));
      return chip;
    };
    for (const tag of [...this.marked, ...marked]) dress(this.chips[tag], tag);
    this.marked = marked;
    if (this.tags.length > MANY) byId("chosen").replaceChildren(...marked.map((tag) => dress(this.chip(tag), tag)));
    this.onChange();
  }

  filter() {
    const typed = this.search.value.trim().normalize(), query = plain(typed), words = query.split(/\s+/);
    const rank = (tag) => {
      const name = this.tags[tag].normalize(), bare = this.plainNames[tag];
      return [name === typed, name.toLowerCase() === typed.toLowerCase(), bare === query, bare.startsWith(query), true].indexOf(true);
    };
    const fits = this.plainNames.map((name) => words.every((word) => name.includes(word)));
    this.point(-1);
    this.chips.forEach((chip, tag) => {
      chip.hidden = !fits[tag];
      chip.style.order = query && fits[tag] ? rank(tag) : "";
    });
    this.found = query ? [...fits.keys()].filter((tag) => fits[tag]) : [];
    this.found.sort((a, b) => rank(a) - rank(b));
    this.search.classList.toggle("no-match", Boolean(query) && !this.found.length);
    this.point(0);
  }

  point(at) {
    this.chips[this.found[this.at]]?.classList.remove("pointed");
    this.at = at;
    this.chips[this.found[at]]?.classList.add("pointed");
    this.chips[this.found[at]]?.scrollIntoView({ block: "nearest" });
  }

  clearSearch() {
    this.search.blur();
    if (!this.search.value) return;
    this.search.value = "";
    this.filter();
  }

  // A key that is pressed in the search box. It returns whether the key had a meaning there.
  pressInSearch({ key, shiftKey }) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[key];
    if (key === "Escape" || (key === "Enter" && !this.search.value)) this.clearSearch();
    else if (key === "Enter" && this.found.length) this.toggle(this.found[this.at], shiftKey);
    else if (step && this.found.length) this.point((this.at + step + this.found.length) % this.found.length);
    else return false;
    return true;
  }
}
