// Loads the results for the search form and the pager.

import { enqueueTask, fetchFragment } from "./requests.js";
import { findRow, getCursorRow, listRows, moveCursor, results } from "./rows.js";
import { showWarning } from "./toasts.js";

const TYPING_DELAY_MS = 120;

export const searchForm = document.getElementById("search");

let pageParameters = {};
let typingTimer;
let loadingCount = 0;

export const isLoading = () => loadingCount > 0;

export function initializeSearch() {
  searchForm.addEventListener("input", () => {
    clearTimeout(typingTimer);
    typingTimer = setTimeout(loadFirstPage, TYPING_DELAY_MS);
  });
  searchForm.addEventListener("submit", () => {
    document.activeElement.blur(); // The next key is a command, even if the results have not arrived.
    loadFirstPage({ focus: true });
  });
  searchForm.addEventListener("keydown", ({ key, target }) => {
    if (key === "Escape" && (target.type !== "search" || !target.value)) moveCursor(getCursorRow());
  });
  if (history.state) {
    for (const [name, value] of Object.entries(history.state.fields)) searchForm.elements[name].value = value;
    loadResults(history.state.pageParameters, {});
  }
}

export function searchAllDecisions() {
  searchForm.elements.scope.value = "all";
  loadFirstPage({ focus: true });
}

/** `name` is "first", "previous", "next" or "last". */
export function loadPage(name, { cursorIndex = 0 } = {}) {
  if (!results.querySelector(`[data-page="${name}"]:enabled`)) return;
  const rows = listRows();
  const parameters = {
    first: {},
    previous: { anchor: rows[0].dataset.id, backward: 1 },
    next: { anchor: rows.at(-1).dataset.id },
    last: { backward: 1 },
  };
  loadResults(parameters[name], { cursorIndex, focus: true });
}

/** Queue a reload of the current page, with the cursor on `cursorId` if that message is on it. */
export function reloadResults(cursorId = getCursorRow()?.dataset.id) {
  loadResults(pageParameters, { cursorId, focus: !searchForm.contains(document.activeElement) });
}

function loadFirstPage(options = {}) {
  clearTimeout(typingTimer);
  loadResults({}, options);
}

/** Dispatches "resultsload" on `results`. It queues behind pending actions, so that the results reflect them. */
async function loadResults(parameters, { cursorId, cursorIndex = 0, focus = false }) {
  const fields = Object.fromEntries(new FormData(searchForm));
  pageParameters = parameters;
  history.replaceState({ fields, pageParameters }, ""); // Not in the URL, which the browser's history would keep.
  loadingCount++;
  results.ariaBusy = "true";
  try {
    const url = `${location.pathname}?${new URLSearchParams({ ...fields, ...parameters, fragment: 1 })}`;
    results.replaceChildren(await enqueueTask(() => fetchFragment(url)));
    moveCursor(findRow(cursorId) ?? listRows().at(cursorIndex), { focus, scroll: focus });
  } catch (error) {
    showWarning(error.message);
  }
  if (--loadingCount === 0) {
    results.ariaBusy = null;
    document.getElementById("results-announcer").textContent = results.querySelector(".range, .empty").textContent;
    results.dispatchEvent(new Event("resultsload"));
  }
}
