// The review: one row at a time. The page moves on only once the server has the answer on disk.
import { ask, byId, direction, element, names, percent, whole } from "./dom.js";
import { ProgressPanel } from "./progress.js";
import { TagPicker } from "./tags.js";

const PATIENCE = 30000; // milliseconds, after which a save counts as failed; trying again does no harm
const SCROLL = 80; // pixels per arrow key
const SMALL_PICTURE = 224; // a picture whose longer side has fewer pixels is enlarged to this
const UNDO_STEPS = 200;
const DOUBLE_PRESS = 350; // milliseconds, within which a second save was meant for the same row
const LACKS = { class: "This row has no class.", majority: "The votes have no majority, so the first of the leading ones counts as given." };
const NOTES = {
  measure: "The given labels stay hidden until you answer.",
  suspects: "These answers fix labels, and set no rate.",
};

const about = await ask("about").catch((error) => {
  complain(error.message);
  throw error;
});
const everyTag = [...about.tags.keys()];
const steps = JSON.parse(sessionStorage.getItem(location.pathname) ?? "[]"); // for undo; they outlast a reload
const drafts = new Map(); // the choices on rows that were left without an answer
let mode, view, shownAnswer, isBusy = false, lastSave = -Infinity;
const picker = new TagPicker(about, nameSubmit);
const panel = new ProgressPanel(about, () => mode === "suspects" && !view.card && go(mode));

const isChanged = () => Boolean(view?.card) && shownAnswer !== undefined && JSON.stringify(picker.answer) !== shownAnswer;

function complain(...parts) {
  byId("problem").replaceChildren(...parts);
  byId("problem").hidden = !parts.length;
}

function nameSubmit() {
  const { on, unsure } = picker.answer, isSame = (tags) => String(tags) === String(on) && !unsure.length;
  let text = on.length || unsure.length ? "Save" : about.is_one_class ? "Pick a class" : "No tag applies";
  if (view?.hints && !view.hints.lacks && isSame(view.hints.given.on)) text = "The given labels are right";
  byId("submit-text").textContent = text;
  byId("submit").disabled = about.is_one_class && !on.length;
  if (view?.answer && shownAnswer) byId("saved").textContent = isChanged() ? "This change is not saved yet" : "All answers saved";
}

function differences(before, after) {
  return [after.filter((tag) => !before.includes(tag)), before.filter((tag) => !after.includes(tag))];
}

function listed(...parts) {
  return parts.filter(([, tags]) => tags.length).flatMap(([words, tags], at) => [`${at ? "; " : ""}${words} `, ...names(about.tags, tags)]);
}

function showCard(card) {
  const picture = byId("picture"), text = card?.text?.trim();
  picture.hidden = !card?.has_picture;
  picture.classList.add("loading"); // or the last row's picture would stay in view
  if (card?.has_picture) picture.src = `pictures/${card.row}`;
  byId("text").hidden = !text;
  byId("text").replaceChildren(...(text ?? "").split(/(?<=\n)/).map((line) => Object.assign(element("div", "", line), { dir: direction(line) })));
  byId("text").dir = direction(text ?? "");
  byId("fields").hidden = !card?.fields.length;
  byId("fields").replaceChildren(
    ...(card?.fields ?? []).map(([name, value]) => element("div", "", element("dt", "", element("bdi", "", name)), element("dd", "", element("bdi", "", value)))),
  );
  let notice = "";
  if (!card) notice = mode === "measure" ? "Every row is checked." : "No suspect is left. More may turn up as the model learns from your answers.";
  else if (card.n_more_fields) notice = `and ${whole(card.n_more_fields)} more fields`;
  else if (!text && !card.has_picture && !card.fields.length) notice = "This row has no text, picture or field to show.";
  byId("notice").hidden = !notice;
  byId("notice").textContent = notice;
  byId("card").scrollTop = 0;
}

function show(next, nextMode = mode) {
  [view, mode] = [next, nextMode];
  const { card, hints, answer, place, n_done, n_left } = view;
  history.replaceState(null, "", `#${mode}`);
  for (const name in NOTES) byId(name).setAttribute("aria-pressed", name === mode);
  showCard(card);
  byId("card").dataset.row = card?.row ?? "";
  byId("place").textContent = !card ? "Done" : mode === "measure" ? `No. ${whole(place + 1)}` : `Suspect ${whole(place + 1)} of ${whole(n_done + n_left)}`;
  byId("row-name").replaceChildren(...(card ? [`row ${card.row}`] : []), ...(card?.id ? [" · ", element("bdi", "", card.id)] : []));
  const wasUnsure = answer?.unsure.length === everyTag.length;
  byId("mode-note").textContent = !answer ? NOTES[mode] : wasUnsure ? "You were unsure of this row." : "You have answered this row.";
  byId("mode-note").classList.toggle("earlier", Boolean(answer));
  byId("answer").classList.toggle("done", !card);
  byId("back").disabled = place === 0;
  byId("forward").disabled = place >= n_done;
  byId("undo").disabled = !steps.length;
  byId("hints").hidden = !hints;
  if (hints) {
    const [add, remove] = differences(hints.given.on, hints.suggested), changes = listed(["add", add], ["remove", remove]);
    const doubt = view.answer ? "" : `${percent(Math.min(hints.doubt, 0.99))} likely to have a wrong label. `;
    byId("suggestion").replaceChildren(element("b", "", hints.lacks ? `${LACKS[hints.lacks]} ` : doubt), ...(changes.length ? ["Suggestion: ", ...changes] : ["The model suggests no change."]));
    byId("accept").disabled = !changes.length;
  }
  shownAnswer = undefined;
  picker.set(answer && !wasUnsure ? answer : hints?.given, hints);
  shownAnswer = JSON.stringify(picker.answer);
  if (!answer && drafts.has(card?.row)) picker.set(drafts.get(card.row));
  if (view.next_picture !== null) new Image().src = `pictures/${view.next_picture}`;
}

function showLast(row, answer, hints) {
  let parts = ["unsure."], isWrong = false;
  if (hints?.lacks === "class") parts = ["it had no class, which counts as no error."];
  else if (hints) {
    const known = (tag) => !answer.unsure.includes(tag) && !hints.given.unsure.includes(tag);
    const [missing, wrong] = differences(hints.given.on, answer.on).map((tags) => tags.filter(known));
    isWrong = missing.length + wrong.length > 0;
    parts = isWrong ? ["the data ", ...listed(["lacked", missing], ["wrongly had", wrong]), "."] : ["the given labels agree with you."];
    if (hints.lacks) parts.push(` ${LACKS[hints.lacks]}`);
    if (String(hints.suggested) !== String(hints.given.on)) {
      parts.push(" The model suggested ", ...(hints.suggested.length ? names(about.tags, hints.suggested) : ["no tag"]), ".");
    }
  }
  byId("last").replaceChildren(`Row ${row}: `, ...parts);
  byId("last").classList.toggle("wrong", isWrong);
}

// One thing at a time: a key that is pressed meanwhile was meant for a row that is not in view yet.
async function alone(work, failure = "") {
  if (isBusy) return;
  isBusy = true;
  document.body.setAttribute("aria-busy", "true");
  try {
    await work();
  } catch (error) {
    complain(element("b", "", failure), error.message);
    if (failure) byId("saved").textContent = "Not saved";
  }
  isBusy = false;
  document.body.removeAttribute("aria-busy");
}

// A change to an earlier answer is saved before its row is left.
function go(nextMode, place) {
  const saves = isChanged() && view.answer;
  return alone(async () => {
    if (saves && !(await store(picker.answer))) return;
    if (!saves && isChanged()) drafts.set(view.card.row, picker.answer);
    show((await ask(place === undefined ? nextMode : `${nextMode}?place=${place}`, undefined, PATIENCE)).view, nextMode);
    complain();
  }, saves ? "Not saved. " : "");
}

// It returns the reply, or nothing if another tab was quicker. The row then shows both answers.
async function send(toMode, row, answer, replaces) {
  try {
    const reply = await ask(`${toMode}/${row}`, { answer, replaces }, PATIENCE);
    complain();
    if (byId("outcome").className === "failed") byId("outcome").replaceChildren();
    byId("saved").textContent = "All answers saved";
    return reply;
  } catch (error) {
    if (!error.view) throw error;
    show(error.view, toMode);
    const theirs = error.view.answer;
    if (!theirs || !answer) return complain(`${error.message} Nothing was changed, and this is where the review stands.`);
    picker.set(answer);
    const said = theirs.unsure.length === everyTag.length ? ["unsure"] : theirs.on.length ? names(about.tags, theirs.on) : ["no tag"];
    complain("Another tab has answered this row: ", ...said, ". Press Enter to replace that with your answer, or End to keep it.");
  } finally {
    panel.refresh();
  }
}

function remember() {
  steps.splice(0, steps.length - UNDO_STEPS);
  sessionStorage.setItem(location.pathname, JSON.stringify(steps));
}

async function store(answer) {
  const { row } = view.card, replaces = view.answer, reply = await send(mode, row, answer, replaces);
  if (!reply) return;
  steps.push({ mode, row, answer, replaces, place: view.place });
  drafts.delete(row);
  showLast(row, answer, reply.hints);
  remember();
  return reply;
}

// The second press of a double one would answer a row that nobody has seen.
function save(answer, event) {
  if (!view?.card || isBusy || event.detail > 1 || (performance.now() - lastSave < DOUBLE_PRESS && !isChanged())) return;
  lastSave = performance.now();
  return alone(async () => {
    const reply = await store(answer);
    if (reply) show(reply.view);
    else lastSave = -Infinity;
  }, "Not saved. ");
}

function undo() {
  if (!steps.length) return;
  return alone(async () => {
    const step = steps.at(-1), reply = await send(step.mode, step.row, step.replaces, step.answer);
    steps.pop();
    lastSave = -Infinity;
    remember();
    if (!reply) return;
    show(step.replaces ? (await ask(`${step.mode}?place=${step.place}`)).view : reply.view, step.mode);
    if (!step.replaces && view.card?.row === step.row) picker.set(step.answer);
    byId("last").textContent = `Row ${step.row}: your last answer was taken back.`;
    byId("last").classList.remove("wrong");
  }, "Not undone. ");
}

async function runJob(name, waiting) {
  const outcome = byId("outcome");
  byId(name).disabled = true;
  outcome.className = "";
  outcome.textContent = waiting;
  try {
    outcome.textContent = (await ask(name, {})).message;
    if (name === "report") outcome.append(" ", Object.assign(element("a", "", "Open the report"), { href: "report.html", target: "_blank" }));
  } catch (error) {
    outcome.className = "failed";
    outcome.textContent = `Nothing was written. ${error.message}`;
  }
  byId(name).disabled = false;
  outcome.scrollIntoView({ block: "nearest" });
}

const actions = {
  submit: (event) => save(picker.answer, event),
  unsure: (event) => save({ on: [], unsure: everyTag }, event),
  accept: () => view.hints && picker.set({ on: view.hints.suggested, unsure: [] }),
  back: () => go(mode, view.place - 1),
  forward: () => go(mode, view.place + 1),
  undo,
  measure: () => go("measure"),
  suspects: () => go("suspects"),
  report: () => runJob("report", "Updating the report. You can go on meanwhile."),
  corrected: () => runJob("corrected", "Writing a corrected copy. You can go on meanwhile."),
};
const BUTTON_KEYS = { Enter: "submit", "?": "unsure", "؟": "unsure", "+": "accept", "=": "accept", ArrowLeft: "back", ArrowRight: "forward" };

// It returns whether the key had a meaning.
function press(event) {
  const { key, target } = event, hasCommand = (event.ctrlKey || event.metaKey) && !event.altKey;
  if (event.isComposing) return false;
  if (target === picker.search) return picker.pressInSearch(event);
  if (key === "Enter" && target.matches("a, summary, button:not(nav [aria-pressed=true])")) return event.repeat;
  const scroll = { ArrowDown: SCROLL, ArrowUp: -SCROLL }[key];
  if (hasCommand ? key.toLowerCase() !== "z" || event.shiftKey : event.altKey && !event.ctrlKey) return false;
  const button = hasCommand ? "undo" : BUTTON_KEYS[key];
  const digit = /^\d$/.test(key) ? key : !event.shiftKey && event.code.match(/^Digit(\d)$/)?.[1];
  if (isBusy || (event.repeat && !key.startsWith("Arrow"))) return Boolean(button || digit); // a held key answers no row
  if (button && key !== "Enter" && key !== "?") lastSave = -Infinity;
  if (button || digit) target.blur?.(); // or Enter would press the button that has the focus
  if (button) byId(button).click();
  else if (scroll) byId("card").scrollBy(0, scroll);
  else if (key === "End") go(mode);
  else if (digit) return picker.pressDigit(digit);
  else if (key === "/") picker.search.focus();
  else {
    if (/^\p{L}$/u.test(key)) picker.search.focus(); // the letter then lands in the box
    return false;
  }
  return true;
}

for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);
document.addEventListener("keydown", (event) => view && press(event) && event.preventDefault());
// After a button was pressed, Enter must save the row, and not press it again. Tab goes on from where it was.
document.addEventListener("click", (event) => event.target.closest("button, summary")?.blur());
addEventListener("beforeunload", (event) => isChanged() && view.answer && event.preventDefault());
byId("picture").addEventListener("load", ({ target }) => {
  const scale = SMALL_PICTURE / Math.max(target.naturalWidth, target.naturalHeight);
  target.style.width = scale > 1 ? `${scale * target.naturalWidth}px` : "";
  target.classList.remove("loading");
});
byId("picture").addEventListener("error", ({ target }) => {
  target.style.width = "";
  target.classList.remove("loading");
});
byId("name").textContent = about.name;
byId("saved").title = about.sheet;
document.title = `Review ${about.name}`;
await go(location.hash === "#suspects" ? "suspects" : "measure");
document.activeElement.blur(); // the address names a button, which the browser may have focused
