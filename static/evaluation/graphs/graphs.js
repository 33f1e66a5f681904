// Lights up everything that is about the captions under the pointer. The server draws the graph.
"use strict";

{
  const panel = document.getElementById("graph");
  const captionsOf = (element) => element.dataset.captions.split(" ");
  const within = (few, many) => few.every((caption) => many.includes(caption));

  // A caption lights its pairs; a pair lights its two captions.
  const light = (target) => {
    const pointed = target?.closest("[data-captions]");
    panel.classList.toggle("pointing", Boolean(pointed));
    for (const element of panel.querySelectorAll("[data-captions]")) {
      const [own, wanted] = [element, pointed ?? element].map(captionsOf);
      element.classList.toggle("lit", Boolean(pointed) && (within(own, wanted) || within(wanted, own)));
    }
  };
  for (const name of ["pointerover", "focusin"]) panel.addEventListener(name, (event) => light(event.target));
  panel.addEventListener("mouseleave", () => light(null));

  panel.addEventListener("input", ({ target }) => {
    if (target.type === "range") target.previousElementSibling.textContent = target.value;
  });

  let textWasOpen = false;
  panel.addEventListener("htmx:beforeSwap", () => (textWasOpen = panel.querySelector("#graph-text")?.open));
  panel.addEventListener("htmx:afterSwap", () => {
    panel.querySelector("#graph-text")?.toggleAttribute("open", Boolean(textWasOpen));
    light(null);
    // Screen readers announce changes only in a region that was already on the page.
    const [news, text] = [panel.querySelector("#graph-news"), panel.querySelector("[data-news]")?.innerText ?? ""];
    if (news.textContent !== text) news.textContent = text;
  });
}
