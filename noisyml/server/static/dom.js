// The only way in which texts reach the page is as text nodes, so no markup in them is ever read.

export const byId = (id) => document.getElementById(id);

export function element(name, className, ...children) {
  const node = document.createElement(name);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

export const whole = (number) => Math.round(number).toLocaleString("en-US");
export const percent = (share) => `${Math.round(100 * share)}%`;

const RIGHT_TO_LEFT = /[\p{Script=Arabic}\p{Script=Hebrew}\p{Script=Syriac}\p{Script=Thaana}\p{Script=Nko}]/u;

// By most of its words. A browser goes by the first letter, which may be that of a name or a link.
export function direction(text) {
  const words = text.slice(0, 2000).split(/\s+/).filter((word) => /\p{L}/u.test(word));
  return 2 * words.filter((word) => RIGHT_TO_LEFT.test(word)).length > words.length ? "rtl" : "auto";
}

// Each name is isolated, so that a right-to-left one does not reorder its neighbours.
export function names(tags, positions) {
  return positions.flatMap((tag, at) => [...(at ? [", "] : []), element("bdi", "tag-name", tags[tag])]);
}

export class Refusal extends Error {
  constructor(message, view) {
    super(message);
    this.view = view;
  }
}

export async function ask(address, body, patience) {
  const options = { signal: patience && AbortSignal.timeout(patience) };
  if (body !== undefined) {
    Object.assign(options, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
  }
  let response, reply;
  try {
    response = await fetch(address, options);
    reply = await response.json();
  } catch {
    throw new Refusal("The server does not answer. If it has stopped, run 'noisyml review' again and open its new address.");
  }
  if (!response.ok) throw new Refusal(reply.error, reply.view);
  return reply;
}
