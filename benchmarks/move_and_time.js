// Moves one control back and forth, and times each move until the new picture has been painted.
async (control, count) => {
  const output = control.closest(".jp-Cell-outputArea");
  const picture = () => output.querySelector(".wg-picture svg, img");
  const content = () => picture()?.outerHTML;
  const pause = (ms) => new Promise((done) => setTimeout(done, ms));
  const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));

  function move(turn) {
    const [handle, box] = [".noUi-handle", "[type=checkbox]"].map((selector) => control.querySelector(selector));
    const outwards = turn % 4 < 2;
    if (handle) {
      const [now, least, most] = ["now", "min", "max"].map((end) => Number(handle.getAttribute(`aria-value${end}`)));
      const key = now === least || (outwards && now !== most) ? "ArrowRight" : "ArrowLeft";
      handle.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    } else if (box) {
      box.click();
    } else if (control.matches("input")) {
      control.valueAsNumber += outwards ? -1 : 1;
      control.dispatchEvent(new Event("input", { bubbles: true }));
    } else {
      const buttons = [...control.querySelectorAll("button")];
      buttons[(buttons.findIndex((button) => button.matches(".mod-active")) + 1) % buttons.length].click();
    }
  }

  const found = [];
  for (let turn = 0; turn < count; turn++) {
    const before = content();
    let [blank, watcher] = [false, null];
    const changed = new Promise((done) => {
      watcher = new MutationObserver(() => (content() ? content() !== before && done(true) : (blank = true)));
      watcher.observe(output, { subtree: true, childList: true, attributeFilter: ["src"] });
    });
    const start = performance.now();
    move(turn);
    if (await Promise.race([changed, pause(900)])) {
      await picture().decode?.();
      await painted();
      found.push({ ms: performance.now() - start, blank, height: picture().getBoundingClientRect().height });
    }
    watcher.disconnect();
    await pause(count > 50 ? 0 : 40); // let the kernel fall idle
  }
  return found;
};
