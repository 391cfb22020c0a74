"use strict";
// Texts and labels enter the document only as text nodes, never as markup.
(() => {
  const FAINTEST = 0.08;
  const SECONDS = 30;
  const LONGEST_ARGUMENT = 20_000;
  const find = (id) => document.getElementById(id);
  const [field, model, result, evidence, curl, copy] = ["text", "model", "result", "evidence", "curl", "copy"].map(find);
  let pending = null; // The request that is under way, and what to call if it fails.

  function element(tag, className, ...children) {
    const made = Object.assign(document.createElement(tag), { className });
    made.append(...children);
    return made;
  }

  function bar(kind, share) {
    const made = element("i", `bar ${kind}`);
    made.style.setProperty("--share", `${Math.round(100 * share)}%`);
    return made;
  }

  // Half of an emoji, which a careless paste can leave, would be refused.
  const bodyOf = (text) => JSON.stringify({ instances: [text.replace(/\p{Surrogate}/gu, " ")] });
  const quoted = (word) => `'${word.replaceAll("'", "'\\''")}'`;
  const side = (weight) => (weight > 0 ? "for" : "against");

  function say(id, message) {
    Object.assign(find(id), { textContent: message, hidden: !message });
    if (message) find(id).scrollIntoView({ block: "nearest" });
  }

  function stop() {
    pending?.request.abort();
    pending = null;
    if (document.activeElement === find("cancel")) find("submit").focus();
    find("cancel").hidden = true;
  }

  // Takes away all that was said of the last text.
  function clear() {
    stop();
    result.hidden = true;
    for (const id of ["tree", "passage"]) find(id).replaceChildren();
    find("words").tBodies[0].replaceChildren();
    say("error", "");
    say("notice", "");
  }

  // Gives the answer to `draw`, or an error to `fail`, unless the request is overtaken by then.
  async function ask(path, query, text, draw, fail) {
    stop();
    const request = new AbortController();
    pending = { request, fail };
    const timer = setTimeout(() => request.abort(), 1000 * SECONDS);
    find("cancel").hidden = false;
    const url = `${path}?${new URLSearchParams({ model: model.value, ...query })}`;
    const answer = await fetch(url, { method: "POST", body: bodyOf(text), signal: request.signal })
      .then(async (response) => ({ status: response.status, ...(await response.json()) }))
      .catch(() => ({
        error: `The server did not answer${request.signal.aborted ? ` within ${SECONDS} seconds` : ""}. Is it still running?`,
      }));
    clearTimeout(timer);
    if (pending?.request !== request) return;
    stop();
    if (answer.status === 200) draw(answer);
    else if (answer.status === 409) label(answer.error);
    else fail(answer.error ?? `The server answered with status ${answer.status}.`);
  }

  function label(news = "") {
    const text = field.value;
    function draw(answer) {
      showLabels(text, answer);
      say("notice", `${news} ${answer.notice}`.trim());
    }
    clear();
    ask("page/labels", {}, text, draw, (error) => say("error", error));
  }

  function titleOf(row, className) {
    const codes = [row.notation, row.code].filter(Boolean).map((code) => element("small", "code", element("bdi", "", code)));
    return [element("bdi", className, row.name), ...codes];
  }

  function showLabels(text, { summary, edition, labels }) {
    const buttons = labels.map((row) => {
      const also = row.also.map((name) => element("small", "", "also under ", element("bdi", "", name)));
      const button = element(
        "button",
        row.selected ? "model" : "other",
        element("span", "name", ...titleOf(row, "chip"), ...also),
        element("span", "score", row.shown, bar("", row.score)),
      );
      button.setAttribute("aria-label", `${[...button.firstChild.children].map((part) => part.textContent).join(" ")}, ${row.shown}, ${row.selected ? "" : "not "}chosen`);
      return button;
    });

    function select(place, reveal) {
      buttons.forEach((button, other) => button.setAttribute("aria-pressed", other === place));
      explain(text, edition, labels[place], reveal);
    }

    function under(parent) {
      const items = labels.flatMap((row, place) =>
        row.parent === parent ? [element("li", "", buttons[place], ...under(place))] : [],
      );
      return items.length ? [element("ul", "", ...items)] : [];
    }

    buttons.forEach((button, place) => button.addEventListener("click", () => select(place, true)));
    const chosen = labels.filter((row) => row.selected).length;
    find("summary").textContent = model.selectedOptions[0].dataset.summary = summary;
    find("count").textContent = `${chosen || "none"} chosen`;
    find("tree").replaceChildren(...under(null));
    result.hidden = false;
    evidence.hidden = !labels.length;
    if (labels.length) select(0, false);
  }

  function explain(text, edition, row, reveal) {
    function show({ pieces, words }, remark) {
      const passage = new DocumentFragment();
      for (const [piece, strength] of pieces) {
        const mark = Math.abs(strength) >= FAINTEST && element("mark", side(strength), piece);
        if (mark) mark.style.setProperty("--strength", Math.abs(strength).toFixed(2));
        passage.append(mark || piece);
      }
      const largest = Math.max(...words.map(([, weight]) => Math.abs(weight)));
      const lines = words.map(([word, weight]) => {
        const figure = (weight > 0 ? "+" : "−") + Math.abs(weight).toFixed(2);
        const size = bar(side(weight), Math.abs(weight) / largest);
        return element("tr", "", element("td", "name", element("bdi", "", word)), element("td", "", figure, size));
      });
      find("passage").replaceChildren(passage);
      // A long text scrolls, in its own box, to the word that speaks most for the label.
      const strength = (mark) => Number(mark.style.getPropertyValue("--strength")) + mark.matches(".for");
      const [strongest] = [...find("passage").children].sort((a, b) => strength(b) - strength(a));
      find("passage").scrollTop = (strongest?.offsetTop ?? 0) - find("passage").clientHeight / 2;
      find("words").tBodies[0].replaceChildren(...lines);
      find("words").hidden = find("legend").hidden = !words.length;
      find("remark").hidden = words.length > 0;
      find("remark").textContent = remark;
      // On a phone the words lie below the labels, out of sight.
      if (reveal && getComputedStyle(evidence).position === "static") evidence.scrollIntoView({ block: "nearest" });
    }

    const score = element("small", "", `score ${row.shown}, ${row.selected ? "" : "not "}chosen`);
    find("heading").replaceChildren(...titleOf(row, ""), score);
    const none = { pieces: [], words: [] };
    const draw = (answer) => show(answer, "No word moved this label's score.");
    const fail = (error) => show(none, `${error} Select the label to ask for its words again.`);
    show(none, "Weighing the words…");
    ask("page/words", { label: row.label, edition }, text, draw, fail);
  }

  // Makes the page agree with the text and the model that its controls hold.
  function showControls() {
    const { path, summary } = model.selectedOptions[0].dataset;
    find("choice").hidden = model.length < 2;
    document.title = `Try ${model.value}`;
    find("name").textContent = model.value;
    find("summary").textContent = summary;
    const url = new URL(path, location.href).href;
    const body = quoted(bodyOf(field.value || "Your text"));
    // The system limits a program's arguments, but not those of the shell's own `printf`.
    const command = body.length > LONGEST_ARGUMENT ? `printf %s ${body} | curl -d @-` : `curl -d ${body}`;
    curl.textContent = `${command} ${quoted(url)}`;
    copy.textContent = "Copy";
  }

  find("form").addEventListener("submit", (event) => {
    event.preventDefault();
    label();
  });
  find("cancel").addEventListener("click", () => {
    const { fail } = pending;
    stop();
    fail("Cancelled.");
  });
  field.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) find("form").requestSubmit();
  });
  field.addEventListener("input", () => {
    clear();
    showControls();
  });
  // After Back, a browser fills the controls in again, and sends no event but `pageshow`.
  for (const [target, event] of [[model, "change"], [window, "pageshow"]]) {
    target.addEventListener(event, () => {
      showControls();
      if (field.value) label();
    });
  }
  copy.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(curl.textContent);
      copy.textContent = "Copied";
    } catch {
      // Over plain HTTP, a browser lends its clipboard only to a page from the same machine.
      getSelection().selectAllChildren(curl);
      copy.textContent = document.execCommand("copy") ? "Copied" : "Selected";
    }
  });
  showControls();
})();
