// The header: the print selection, the selected print's metadata, and the Open menu.

const MAX_UPLOAD_BYTES = 200_000_000;
const UPLOAD_CHUNK_BYTES = 4_000_000; // Jupyter's server closes the connection on a message of 10 MiB.

function createPrintMenu(label, tooltip, onSelect) {
  const select = createElement("select", { title: tooltip, onchange: () => onSelect(select.selectedIndex) });
  return {
    node: createElement("label.field.print", {}, createElement("span.caption", {}, label), select),
    setOptions(menu) {
      const groups = menu.filter(({ names }) => names.length);
      const createOptions = (names) => names.map((name) => new Option(name));
      select.replaceChildren(
        ...groups.map(({ label, names }) => createElement("optgroup", { label }, ...createOptions(names))),
      );
    },
    update: (index) => (select.selectedIndex = index),
  };
}

/** The sample and every collection that has been opened, with the notes on the current one. */
function createCollectionMenu(send) {
  const select = createElement("select", {
    title: "The sample, or a collection that you have opened. Opened files stay in the Print menu.",
    onchange: () => send("select_collection", { path: select.value }),
  });
  const notes = createDropdown("Notes", "Files that were skipped or could not be read, and why");
  const setOptions = runOnChange((titles) =>
    select.replaceChildren(...Object.entries(titles).map(([path, title]) => new Option(title, path))),
  );
  notes.classList.add("fpwb-notes");
  return {
    nodes: [
      createElement("label.field.collection", {}, createElement("span.caption", {}, "Collection"), select),
      notes,
    ],
    update(selection) {
      setOptions(selection.collections);
      select.value = selection.collection;
      notes.hidden = !selection.notes.length;
      notes.firstChild.textContent = `Notes (${selection.notes.length})`;
      notes.lastChild.replaceChildren(...selection.notes.map((note) => createElement("p", {}, note)));
    },
  };
}

function createOpenMenu(send, showError) {
  const path = createElement("input", {
    type: "text",
    placeholder: "An image, a directory or a zip archive",
  });
  const dpi = createElement("input.number", { type: "number", placeholder: "auto", step: "any" });
  const photo = createElement("input", { type: "checkbox" });
  const files = createElement("input", { type: "file", multiple: true, hidden: true });

  /** Read the options and clear them, so that they apply to one file selection only. */
  function consumeOptions() {
    const options = { dpi: dpi.valueAsNumber || null, capture: photo.checked ? "photo" : "contact" };
    [dpi.value, photo.checked, node.open] = ["", false, false];
    return options;
  }

  async function uploadFiles(selectedFiles) {
    const options = consumeOptions();
    for (const file of selectedFiles) {
      const { name, size } = file;
      if (size > MAX_UPLOAD_BYTES) {
        return showError(`${name} is over ${MAX_UPLOAD_BYTES / 1e6} MB; type its path instead.`);
      }
      const uploadId = Math.floor(Math.random() * 1e15);
      for (let start = 0; start === 0 || start < size; start += UPLOAD_CHUNK_BYTES) {
        const chunk = await file.slice(start, start + UPLOAD_CHUNK_BYTES).arrayBuffer();
        const continued = start > 0 || file !== selectedFiles[0];
        send("upload", { name, size, upload_id: uploadId, continued, ...options }, [chunk]);
      }
    }
  }

  const openPath = () => send("open_path", { path: path.value, ...consumeOptions() });
  path.onkeydown = (event) => {
    if (event.key === "Enter") openPath();
  };
  files.onchange = () => uploadFiles([...files.files]).finally(() => (files.value = ""));
  const node = createDropdown(
    "Open…",
    "Open your own prints",
    createButton(
      "Upload files…",
      "Images, a page of prints or a zip archive. Two images are compared. You can also drop them here.",
      () => files.click(),
    ),
    createElement(
      "label",
      { title: 'A path on the computer that runs fpwb, or "sample"' },
      "Or type a path",
      path,
    ),
    createButton("Open this path", "Read the path, or read it again", openPath),
    createElement(
      "label.checkbox",
      { title: "Leave empty to use the file's tag or an estimate from the ridge period" },
      dpi,
      "dpi, if known",
    ),
    createElement(
      "label.checkbox",
      { title: "A contactless capture, which is mirrored relative to a print" },
      photo,
      "A photo of the fingertip",
    ),
    files,
  );
  return { node, uploadFiles };
}

/** The selected print's dpi, polarity and quality. The dpi and the polarity are editable. */
function createMetadataFields(send) {
  const dpi = createNumberInput("Dots per inch. Type the true value to correct it.", (value) =>
    send("correct_print", { dpi: value }),
  );
  const polarity = createElement(
    "select",
    { title: "Ridge polarity in the file. The wrong polarity swaps endings and bifurcations." },
    new Option("dark ridges", "dark"),
    new Option("light ridges", "light"),
  );
  polarity.onchange = () => send("correct_print", { polarity: polarity.value });
  const meter = createElement("meter", { max: 100, low: 25, high: 50, optimum: 100 });
  const [dpiSource, polaritySource, problems] = [1, 2, 3].map(() => createElement("span.caption"));
  const score = createElement("b");
  const quality = createElement("div.field.quality", {}, problems, createElement("div", {}, meter, score));
  const correctionButtons = createElement(
    "div.actions",
    {},
    createButton("Apply to all", "Apply this correction to all prints of this group", () =>
      send("correct_group"),
    ),
    createButton("Revert", "Remove this correction", () => send("revert_correction")),
  );
  const fields = [
    createElement("label.field", {}, dpiSource, dpi),
    createElement("label.field", {}, polaritySource, polarity),
  ];
  return {
    node: createElement("div.metadata", {}, ...fields, quality, correctionButtons),
    update(selection, hideQuality) {
      correctionButtons.hidden = !selection.corrected;
      for (const field of fields) field.hidden = !selection.dpi;
      quality.hidden = hideQuality || selection.quality === undefined;
      setInputValue(dpi, selection.dpi ?? "");
      dpiSource.textContent = `dpi, ${selection.dpiSource}`;
      dpiSource.classList.toggle("fpwb-guessed", Boolean(selection.dpiGuessed));
      polarity.value = selection.polarity;
      polaritySource.textContent = `Polarity, ${selection.polaritySource}`;
      score.textContent = meter.value = selection.quality ?? 0;
      problems.textContent = selection.problems ? `Quality: ${selection.problems}` : "Quality";
      quality.title = `From 0 to 100: the predicted matching performance of this print. ${selection.advice ?? ""}`;
    },
  };
}

function createChooser(model, send, showError) {
  const first = createPrintMenu("Print", "The print to show", (index) =>
    send("select_print", { first: index }),
  );
  const second = createPrintMenu("Compared with", "The second print", (index) =>
    send("select_print", { second: index }),
  );
  const openMenu = createOpenMenu(send, showError);
  const metadata = createMetadataFields(send);
  const collection = createCollectionMenu(send);
  const fields = [openMenu.node, ...collection.nodes, first.node, second.node, metadata.node];
  const node = createElement("div.chooser", {}, ...fields);
  let menu = null;
  return {
    node,
    uploadFiles: openMenu.uploadFiles,
    update({ selection, inputKind, shows_quality }) {
      node.hidden = !selection;
      if (!selection) return;
      if (menu !== model.get("menu")) {
        menu = model.get("menu");
        for (const printMenu of [first, second]) printMenu.setOptions(menu);
      }
      node.classList.toggle("fpwb-unused", !inputKind);
      node.title = inputKind ? "" : "This stage generates its data";
      second.node.hidden = inputKind !== "pair";
      first.update(selection.index);
      second.update(selection.second);
      collection.update(selection);
      metadata.update(selection, shows_quality);
    },
  };
}
