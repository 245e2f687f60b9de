// The rows of the message list: the cursor, which the focus follows, and the selection.

export const results = document.getElementById("results");

let cursorId;
let selectionAnchor;

export const listRows = () => [...results.querySelectorAll(".row")];
export const findRow = (id) => results.querySelector(`.row[data-id="${id}"]`);
export const getCursorRow = () => findRow(cursorId);
export const listSelectedRows = () => listRows().filter((row) => getCheckbox(row).checked);
const getCheckbox = (row) => row.querySelector("input");

/** Dispatches "cursorchange" on `results`. */
export function moveCursor(row, { focus = true, scroll = true } = {}) {
  if (!row) return;
  const hasChanged = row.dataset.id !== cursorId;
  cursorId = row.dataset.id;
  updateCursorAttributes();
  if (focus) row.querySelector(".summary").focus({ preventScroll: true });
  if (scroll) row.scrollIntoView({ block: "nearest" });
  if (hasChanged) results.dispatchEvent(new Event("cursorchange"));
}

/** Replace a row where it stands, so that no other row moves under the pointer. */
export function replaceRow(replacement) {
  const row = findRow(replacement.dataset.id);
  const hadFocus = row.contains(document.activeElement);
  getCheckbox(replacement).checked = getCheckbox(row).checked;
  replacement.ariaBusy = row.ariaBusy;
  replacement.classList.toggle("is-handled", row.classList.contains("is-handled"));
  row.replaceWith(replacement);
  updateCursorAttributes();
  if (hadFocus) replacement.querySelector(".summary").focus({ preventScroll: true });
}

export function setSelected(rows, isSelected) {
  for (const row of rows) getCheckbox(row).checked = isSelected;
  const selectedCount = listSelectedRows().length;
  const pageCheckbox = document.getElementById("select-page");
  if (!pageCheckbox) return;
  pageCheckbox.checked = selectedCount === listRows().length;
  pageCheckbox.indeterminate = selectedCount > 0 && !pageCheckbox.checked;
  document.getElementById("selection-count").textContent = `${selectedCount} selected`;
  document.getElementById("selection-actions").hidden = selectedCount === 0;
  document.getElementById("list-actions").hidden = selectedCount > 0;
}

export const toggleSelected = (row) => setSelected([row], !getCheckbox(row).checked);
export const togglePageSelected = () => setSelected(listRows(), listSelectedRows().length < listRows().length);

/** With `isRange`, extend the checkbox's new state to all rows since the previously clicked one. */
export function handleCheckboxClick(row, isRange) {
  const rows = listRows();
  const indices = [rows.indexOf(row), rows.indexOf((isRange && findRow(selectionAnchor)) || row)];
  setSelected(rows.slice(Math.min(...indices), Math.max(...indices) + 1), getCheckbox(row).checked);
  selectionAnchor = row.dataset.id;
}

/** Only the cursor row is in the tab order, so Tab and Enter cannot reach a row that is not highlighted. */
function updateCursorAttributes() {
  for (const row of listRows()) {
    const isCursor = row.dataset.id === cursorId;
    row.ariaCurrent = isCursor ? "true" : null;
    for (const control of row.querySelectorAll("button, input")) control.tabIndex = isCursor ? 0 : -1;
  }
}
