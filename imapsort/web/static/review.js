// Actions on messages. The list responds at once, and the requests follow in order.

import { actionHooks, performAction } from "./actions.js";
import { closeReader, isReaderOpen, openReader, reader } from "./reader.js";
import { accountUrl, parseFragment, postRequest } from "./requests.js";
import { findRow, getCursorRow, listRows, moveCursor, replaceRow, setSelected } from "./rows.js";
import { loadPage, reloadResults } from "./search.js";
import { showWarning } from "./toasts.js";

/** The number of queued actions, by message id. */
const pendingCounts = new Map();
let undoneMessageId;

export function initializeReview() {
  actionHooks.onUndoStart = (messageId) => {
    undoneMessageId = messageId;
    if (findRow(messageId)) moveCursor(findRow(messageId));
    else if (messageId) queueMicrotask(() => reloadResults(messageId)); // After the undo request is queued.
  };
  actionHooks.onResult = updateRows;
}

/** With `isPointer`, nothing scrolls or loads, because that would move another row under the pointer. */
export function reviewRows(rows, action, { target = "", isPointer = false } = {}) {
  if (rows.length === 0) return;
  const ids = rows.map((row) => row.dataset.id);
  const listedFolders = new Map(rows.map((row) => [row.dataset.id, row.dataset.folder]));
  // The folder is read when the request is sent, because an earlier action may have moved the message.
  const getFolder = (id) => findRow(id)?.dataset.folder ?? listedFolders.get(id);
  const sendRequest = async () => {
    const idsByFolder = Object.groupBy(ids.map(Number), (id) => getFolder(String(id)));
    return postRequest(`${accountUrl}review`, { action, target, idsByFolder });
  };
  addPendingCount(ids, 1);
  performAction(sendRequest, ids[0])
    .catch((error) => showWarning(`${describeRows(rows)}: ${error.message}`))
    .finally(() => addPendingCount(ids, -1));

  setSelected(rows, false);
  if (!rows.includes(getCursorRow())) return moveCursor(getCursorRow(), { scroll: false });
  const nextRow = listRows()
    .slice(listRows().indexOf(getCursorRow()))
    .find((row) => !rows.includes(row));
  moveCursor(nextRow ?? getCursorRow(), { scroll: !isPointer });
  if (!nextRow && !isPointer) loadPage("next");
}

export function confirmAll(ids, folder) {
  const sendRequest = () => postRequest(`${accountUrl}review`, { action: "spam", idsByFolder: { [folder]: ids } });
  performAction(sendRequest, String(ids[0])).catch((error) => showWarning(error.message));
  closeReader();
  reloadResults();
}

function describeRows(rows) {
  return rows.length === 1 ? `“${rows[0].querySelector(".subject").textContent}”` : `${rows.length} messages`;
}

function addPendingCount(ids, delta) {
  for (const id of ids) {
    const count = (pendingCounts.get(id) ?? 0) + delta;
    if (count) pendingCounts.set(id, count);
    else pendingCounts.delete(id);
    findRow(id)?.setAttribute("aria-busy", count > 0);
  }
}

function updateRows(result, isUndo) {
  if (result.rows === null) return isUndo && reloadResults(undoneMessageId);
  for (const replacement of [...parseFragment(result.rows).children]) {
    const id = replacement.dataset.id;
    if (!findRow(id)) continue;
    replaceRow(replacement);
    if (isUndo || result.undoId) replacement.classList.toggle("is-handled", !isUndo);
    if (isReaderOpen() && reader.dataset.id === id && replacement === getCursorRow()) openReader(id);
  }
}
