// The notice and the warning, which are fixed to the viewport. A warning remains until the user dismisses it.

const MAX_WARNINGS = 3;

const notice = document.getElementById("notice");
const warning = document.getElementById("warning");
let warningTexts = [];

/** Without an `undoLabel`, the notice has no Undo button. */
export function showNotice(text, undoLabel = "") {
  Object.assign(document.getElementById("undo"), { hidden: !undoLabel, textContent: undoLabel });
  showToast(notice, text);
}

export function showWarning(text) {
  warningTexts = [...warningTexts.filter((other) => other !== text), text].slice(-MAX_WARNINGS);
  showToast(warning, warningTexts.join("\n"));
}

export function dismissToasts() {
  [notice, warning].forEach(dismissToast);
}

function showToast(toast, text) {
  toast.hidden = !text;
  toast.querySelector("p").textContent = text;
  document.getElementById(`${toast.id}-announcer`).textContent = text;
}

function dismissToast(toast) {
  showToast(toast, "");
  if (toast === warning) warningTexts = [];
}

for (const toast of [notice, warning]) {
  toast.querySelector("[data-dismiss]").addEventListener("click", () => dismissToast(toast));
}
