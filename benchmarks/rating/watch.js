// Runs in every page of a tool, before the tool's own scripts. It notes when a key goes down, and when each pair of
// caption and photograph is first on screen and decoded. Times are absolute, since a tool may load a new page between.
(captionSelector, imageSelector) => {
  const firstShown = new Map();

  addEventListener("keydown", (event) => {
    sessionStorage.benchmarkKeyDown = performance.timeOrigin + event.timeStamp;
  }, true);

  function onScreen() {
    const caption = document.querySelector(captionSelector);
    const image = document.querySelector(imageSelector);
    if (!caption?.checkVisibility() || !caption.textContent.trim() || !image?.complete || !image.naturalWidth) return null;
    return { caption: caption.textContent, image, pair: caption.textContent + image.currentSrc };
  }

  function watch() {
    const item = onScreen();
    if (item && !firstShown.has(item.pair)) {
      firstShown.set(item.pair, null);
      item.image.decode().then(
        () => firstShown.set(item.pair, performance.timeOrigin + performance.now()),
        () => firstShown.delete(item.pair),
      );
    }
    requestAnimationFrame(watch);
  }
  requestAnimationFrame(watch);

  window.benchmarkItem = () => {
    const item = onScreen();
    const shown = item && firstShown.get(item.pair);
    return shown ? { caption: item.caption, milliseconds: shown - sessionStorage.benchmarkKeyDown } : null;
  };
}
