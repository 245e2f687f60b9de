// HTTP requests, and the queue that runs them in the order of the user's input.

export const accountUrl = document.body.dataset.accountUrl;

let queueTail = Promise.resolve();
let queuedCount = 0;

/** Run `task` after every task that was queued before it, and return its result. */
export function enqueueTask(task) {
  queuedCount++;
  const result = queueTail.then(task).finally(() => queuedCount--);
  queueTail = result.catch(() => {});
  return result;
}

export const isQueueIdle = () => queuedCount === 0;

export async function waitForQueue() {
  while (!isQueueIdle()) await queueTail;
}

/** Parse HTML from the server, which has escaped all mail text in it. */
export function parseFragment(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

export async function fetchFragment(url, signal) {
  return parseFragment(await (await sendRequest(url, { signal })).text());
}

/** `body` is URLSearchParams, a value to send as JSON, or undefined. */
export async function postRequest(url, body) {
  const encodedBody = body instanceof URLSearchParams ? body : JSON.stringify(body);
  return (await sendRequest(url, { method: "POST", body: encodedBody })).json();
}

async function sendRequest(url, options) {
  const response = await fetch(url, options).catch((error) => {
    if (error.name === "AbortError") throw error;
    throw new Error("imapsort did not answer. Is “imapsort ui” still running?");
  });
  if (response.ok) return response;
  const isJson = response.headers.get("Content-Type") === "application/json";
  throw new Error(isJson ? (await response.json()).error : await response.text());
}
