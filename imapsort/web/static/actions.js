// Sends actions in order, reports their results, and keeps this tab's undo stack.

import { refreshRegions } from "./regions.js";
import { accountUrl, enqueueTask, postRequest } from "./requests.js";
import { showNotice, showWarning } from "./toasts.js";

const MAX_UNDO_ENTRIES = 200;
const STORAGE_KEY = `undo:${accountUrl}`;

/** Entries are {undoId, messageId}. An entry is pushed before its request is sent, so Undo can be typed ahead. */
const undoStack = JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? "[]");
let pendingActionCount = 0;

/** The message list sets these. `onUndoStart` runs at the key press, and `onResult` before the next request. */
export const actionHooks = { onUndoStart: (_messageId) => {}, onResult: async (_result, _isUndo) => {} };

/** Queue `sendRequest`, and return the server's result. The returned promise rejects if the request fails. */
export function performAction(sendRequest, messageId) {
  const entry = { undoId: null, messageId };
  undoStack.push(entry);
  undoStack.splice(0, undoStack.length - MAX_UNDO_ENTRIES);
  return enqueueAction(async () => {
    try {
      const result = await sendRequest();
      entry.undoId = result.undoId;
      await reportResult(result, false);
      return result;
    } finally {
      if (!entry.undoId && undoStack.includes(entry)) undoStack.splice(undoStack.indexOf(entry), 1);
    }
  });
}

export function undoLastAction() {
  const entry = undoStack.pop();
  actionHooks.onUndoStart(entry?.messageId);
  enqueueAction(async () => {
    if (!entry?.undoId) return showNotice("There is nothing to undo.");
    try {
      await reportResult(await postRequest(`${accountUrl}undo/${entry.undoId}`), true);
    } catch (error) {
      undoStack.push(entry); // The server keeps it too, so the user can retry.
      showWarning(error.message);
    }
  });
}

function enqueueAction(task) {
  pendingActionCount++;
  return enqueueTask(task).finally(() => {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(undoStack));
    if (--pendingActionCount === 0) refreshRegions();
  });
}

async function reportResult(result, isUndo) {
  const hasEarlierAction = undoStack.some((entry) => entry.undoId);
  showNotice(result.notice, result.undoId ? "Undo" : hasEarlierAction ? "Undo previous" : "");
  if (result.warning) showWarning(result.warning);
  await actionHooks.onResult(result, isUndo);
}
