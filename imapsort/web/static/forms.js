// Submits POST forms without a page load, so that an error keeps what the user typed.

import { performAction } from "./actions.js";
import { refreshRegions } from "./regions.js";
import { fetchFragment, parseFragment, postRequest } from "./requests.js";
import { showWarning } from "./toasts.js";

export function initializeForms() {
  document.addEventListener("submit", (event) => {
    if (event.target.method === "dialog") return;
    event.preventDefault();
    if (event.target.method === "post") submitForm(event.target, event.submitter);
  });
  document.querySelector("form[data-filter]")?.addEventListener("input", refreshRegions);
}

/** A form with data-output is a query whose result goes into that element. Any other is an undoable action. */
async function submitForm(form, submitter) {
  if (form.ariaBusy) return;
  const url = submitter?.getAttribute("formaction") ?? form.action;
  const body = new URLSearchParams(new FormData(form, submitter));
  const output = document.getElementById(form.dataset.output);
  showFormError(form, "");
  form.querySelector(".follow-up")?.replaceChildren();
  form.ariaBusy = "true";
  try {
    if (output) {
      output.replaceChildren();
      output.replaceChildren(parseFragment((await postRequest(url, body)).html));
    } else {
      const { followUpUrl } = await performAction(() => postRequest(url, body));
      form.reset();
      if (followUpUrl) showFollowUp(form, followUpUrl);
    }
  } catch (error) {
    showFormError(form, error.message);
  } finally {
    form.ariaBusy = null;
  }
}

async function showFollowUp(form, url) {
  form.querySelector(".follow-up").replaceChildren(await fetchFragment(url).catch((error) => error.message));
}

function showFormError(form, text) {
  const element = form.querySelector(".form-error");
  if (element) element.textContent = text;
  else if (text) showWarning(text);
  form.querySelector("[aria-describedby]")?.setAttribute("aria-invalid", Boolean(text));
}
