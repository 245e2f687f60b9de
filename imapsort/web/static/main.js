// The entry point, and the input handling that all screens share.

import { undoLastAction } from "./actions.js";
import { initializeForms } from "./forms.js";
import { handleListKey, initializeList } from "./list.js";
import { isQueueIdle, waitForQueue } from "./requests.js";
import { results } from "./rows.js";
import { dismissToasts } from "./toasts.js";

const DOUBLE_CLICK_MS = 700;
const DOUBLE_CLICK_DISTANCE_PX = 4;
const MUTATING_BUTTONS = "[data-action], #undo, dialog button, form[method=post] button";

let lastMutatingClick;

/** Discard the second click of a slow double click, which could land on a button that has just taken the spot. */
function suppressDoubleClick(event) {
  if (event.detail === 0 || !event.target.closest(MUTATING_BUTTONS)) return;
  const previous = lastMutatingClick;
  const isRepeated =
    previous &&
    event.timeStamp - previous.timeStamp < DOUBLE_CLICK_MS &&
    Math.hypot(event.clientX - previous.clientX, event.clientY - previous.clientY) <= DOUBLE_CLICK_DISTANCE_PX;
  if (isRepeated) {
    event.preventDefault();
    event.stopPropagation();
  } else {
    lastMutatingClick = event;
  }
}

function handleKey(event) {
  const isTextInput = event.target.matches("input:not([type=checkbox]), textarea, select");
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || isTextInput) return;
  if (document.querySelector("dialog[open]")) return;
  if (results) {
    if (handleListKey(event)) event.preventDefault();
  } else if (event.key === "u" && !event.repeat) {
    undoLastAction();
  } else if (event.key === "Escape") {
    dismissToasts();
  }
}

/** Leaving the page would discard the queued actions. */
async function deferNavigation(event) {
  const link = event.target.closest("a[href]");
  if (!link || isQueueIdle() || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  await waitForQueue();
  location.assign(link.href);
}

initializeForms();
if (results) initializeList();
document.addEventListener("click", suppressDoubleClick, { capture: true });
document.addEventListener("click", deferNavigation);
document.addEventListener("keydown", handleKey);
document.getElementById("undo").addEventListener("click", undoLastAction);
addEventListener("beforeunload", (event) => isQueueIdle() || event.preventDefault());
