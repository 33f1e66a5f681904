"use strict";

// An archive of pictures can take minutes to upload, and a plain form would show no sign of it.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.matches("[data-upload]")) return;
  event.preventDefault();
  const [button, bar, status] = ["button", "progress", "output"].map((name) => form.querySelector(name));
  const fail = (message) => {
    [button.disabled, bar.hidden, status.value] = [false, true, message];
  };

  const request = new XMLHttpRequest();
  request.open("POST", location.href);
  request.responseType = "document";
  request.upload.onprogress = ({ loaded, total }) => {
    bar.value = loaded / total;
    status.value = loaded < total ? `Uploading ${Math.round(total / 1e6)} MB` : "Saving the upload";
  };
  request.onerror = () => fail("The upload was cut off. Nothing was imported.");
  request.onload = () => {
    fail("");
    if (request.status !== 200) return fail(`The server refused the upload (${request.status}). Try fewer files, or one archive.`);
    if (new URL(request.responseURL).pathname !== location.pathname) return location.assign(request.responseURL);
    // The form came back with errors. The files that were chosen stay chosen.
    for (const input of form.querySelectorAll("input[type=file]")) request.response.getElementById(input.id).replaceWith(input);
    document.querySelector("main").replaceWith(request.response.querySelector("main"));
    document.querySelector("[aria-invalid]")?.focus();
  };
  [button.disabled, bar.hidden] = [true, false];
  request.send(new FormData(form));
});

document.addEventListener("keydown", (event) => {
  if (event.target !== document.body || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  document.querySelector(`a[aria-keyshortcuts="${CSS.escape(event.key)}"]`)?.click();
});
