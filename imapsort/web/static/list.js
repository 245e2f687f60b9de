// Keyboard and pointer input for the message list.

import { undoLastAction } from "./actions.js";
import { closeReader, isReaderOpen, openReader, reader } from "./reader.js";
import { confirmAll, initializeReview, reviewRows } from "./review.js";
import {
  getCursorRow,
  handleCheckboxClick,
  listRows,
  listSelectedRows,
  moveCursor,
  results,
  setSelected,
  togglePageSelected,
  toggleSelected,
} from "./rows.js";
import { initializeSearch, isLoading, loadPage, searchAllDecisions, searchForm } from "./search.js";
import { dismissToasts } from "./toasts.js";

const MENU_MARGIN_PX = 8;

/** Commands that were typed while results were loading. */
const bufferedCommands = [];

const createReviewCommand = (action) => () => reviewRows(listTargetRows(), action);
const createCursorCommand = (command) => () => getCursorRow() && command(getCursorRow());
const moveDown = createCursorCommand((row) =>
  row.nextElementSibling ? moveCursor(row.nextElementSibling) : loadPage("next"),
);
const moveUp = createCursorCommand((row) =>
  row.previousElementSibling ? moveCursor(row.previousElementSibling) : loadPage("previous", { cursorIndex: -1 }),
);

const COMMANDS = new Map([
  ["j", moveDown],
  ["k", moveUp],
  ["ArrowDown", moveDown],
  ["ArrowUp", moveUp],
  ["n", () => loadPage("next")],
  ["p", () => loadPage("previous")],
  ["e", createCursorCommand(toggleReader)],
  ["Enter", createCursorCommand(toggleReader)],
  ["x", createCursorCommand(toggleSelected)],
  ["a", togglePageSelected],
  ["r", createReviewCommand("rescue")],
  ["c", createReviewCommand("spam")],
  ["t", createReviewCommand("trust")],
  ["b", createReviewCommand("block")],
  ["f", createCursorCommand((row) => openMenu(row.querySelector("[data-menu]"), listTargetRows(), "file"))],
  ["u", undoLastAction],
  ["?", () => document.getElementById("shortcuts").showModal()],
  ["Escape", cancelInteraction],
]);

export function initializeList() {
  moveCursor(listRows()[0], { focus: false, scroll: false });
  initializeSearch();
  initializeReview();
  document.querySelector(".panes").addEventListener("click", handleClick);
  results.addEventListener("focusin", ({ target }) => {
    moveCursor(target.closest(".row"), { focus: false, scroll: false });
  });
  results.addEventListener("cursorchange", () => isReaderOpen() && openReader(getCursorRow().dataset.id));
  results.addEventListener("resultsload", () => {
    if (!getCursorRow()) closeReader();
    while (bufferedCommands.length > 0 && !isLoading()) bufferedCommands.shift()();
  });
}

/** Return whether the key was a command. */
export function handleListKey(event) {
  if (event.key === "/") {
    searchForm.elements.text.focus();
    searchForm.elements.text.select();
    return true;
  }
  const command = COMMANDS.get(event.key);
  const keepsDefault =
    (event.key === "Enter" && event.target.matches("a, summary, button:not(.summary)")) ||
    (event.key.startsWith("Arrow") && reader.contains(event.target));
  if (!command || keepsDefault) return false;
  if (event.repeat && (isLoading() || ![moveDown, moveUp].includes(command))) return true;
  if (isLoading()) bufferedCommands.push(command);
  else command();
  return true;
}

function listTargetRows() {
  const selectedRows = listSelectedRows();
  return selectedRows.length > 0 ? selectedRows : [getCursorRow()].filter(Boolean);
}

function toggleReader(row) {
  if (isReaderOpen()) closeReader();
  else openReader(row.dataset.id);
  moveCursor(row);
}

function cancelInteraction() {
  if (isReaderOpen()) toggleReader(getCursorRow());
  else if (listSelectedRows().length > 0) setSelected(listRows(), false);
  else dismissToasts();
}

function handleClick(event) {
  const control = event.target.closest("button, input");
  if (!control) return;
  const row = control.closest(".row");
  moveCursor(row, { focus: false, scroll: false }); // Safari does not focus a clicked button.
  const rows = control.closest("#selection-actions") ? listSelectedRows() : [getCursorRow()];
  const { action, page } = control.dataset;

  if (action) reviewRows(rows, action, { isPointer: event.detail > 0 && row !== null });
  else if (page) loadPage(page);
  else if (control.matches("[data-menu]")) openMenu(control, rows, "trust");
  else if (control.matches(".summary")) isReaderOpen() || openReader(row.dataset.id);
  else if (row) handleCheckboxClick(row, event.shiftKey);
  else if (control.id === "select-page") setSelected(listRows(), control.checked);
  else if (control.id === "close-reader") toggleReader(getCursorRow());
  else if (control.id === "confirm-all") openConfirmAllDialog(control.dataset);
  else if (control.id === "search-all") searchAllDecisions();
  else if (control.id === "show-shortcuts") COMMANDS.get("?")();
}

function openMenu(anchor, rows, focusedAction) {
  const menu = document.getElementById("menu");
  const address = rows[0].querySelector(".address").textContent || rows[0].querySelector(".sender-name").textContent;
  document.getElementById("menu-subject").textContent = rows.length > 1 ? `${rows.length} messages` : address;
  showDialog(menu, (button) => reviewRows(rows, button.value, { target: button.dataset.target, isPointer: true }));
  const { right, bottom } = anchor.getBoundingClientRect();
  const clamp = (position, max) => `${Math.max(MENU_MARGIN_PX, Math.min(position, max - MENU_MARGIN_PX))}px`;
  menu.style.left = clamp(right - menu.offsetWidth, innerWidth - menu.offsetWidth);
  menu.style.top = clamp(bottom, innerHeight - menu.offsetHeight);
  menu.querySelector(`[value="${focusedAction}"]`)?.focus();
  menu.onkeydown = (event) => handleMenuKey(event, [...menu.querySelectorAll("button")]);
}

function handleMenuKey(event, buttons) {
  const step = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1 }[event.key];
  const shortcutButton = buttons.find((button) => button.querySelector("kbd")?.textContent === event.key);
  if (event.ctrlKey || event.metaKey || event.altKey || !(step || shortcutButton)) return;
  event.preventDefault();
  if (step) buttons.at((buttons.indexOf(event.target) + step) % buttons.length).focus();
  else shortcutButton.click();
}

function openConfirmAllDialog({ ids, folder }) {
  const handledRows = listRows().filter((row) => row.matches(".is-handled, [aria-busy=true]"));
  const handledIds = new Set(handledRows.map((row) => row.dataset.id));
  const remainingIds = ids.split(",").filter((id) => !handledIds.has(id));
  if (remainingIds.length === 0) return;
  const count = remainingIds.length === 1 ? "1 message" : `${remainingIds.length.toLocaleString("en")} messages`;
  document.getElementById("confirm-all-title").textContent = `Confirm ${count} as spam?`;
  showDialog(document.getElementById("confirm-all-dialog"), () => confirmAll(remainingIds.map(Number), folder));
}

/** Call `onChoice` with the chosen button, unless it has no value. */
function showDialog(dialog, onChoice) {
  dialog.onsubmit = ({ submitter }) => {
    dialog.close(); // The list cannot take the focus while the dialog is open.
    if (submitter.value) onChoice(submitter);
  };
  dialog.onclick = ({ target }) => {
    if (target === dialog) dialog.close(); // A click on the backdrop.
  };
  dialog.showModal();
}
