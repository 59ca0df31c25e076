// Conveniences only. Every page works without them.

for (const button of document.querySelectorAll("[data-copy]")) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    const text = button.closest(".copyable").querySelector("pre");
    getSelection().selectAllChildren(text);
    // Over plain HTTP, which is common inside a cluster, there is no navigator.clipboard.
    if (navigator.clipboard) await navigator.clipboard.writeText(text.textContent);
    else document.execCommand("copy");
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
}

// Of a file that is too large, send only enough for the server to refuse it and hand the form back.
for (const input of document.querySelectorAll("input[data-largest]")) {
  input.form.addEventListener("formdata", ({ formData }) => {
    const [file] = input.files;
    const largest = Number(input.dataset.largest);
    if (file?.size > largest) formData.set(input.name, file.slice(0, largest + 1), file.name);
  });
}

const editor = document.querySelector("[data-editor]");
if (editor) {
  let unsaved = editor.dataset.editor === "typed";
  editor.addEventListener("input", () => (unsaved = true));
  editor.addEventListener("submit", () => (unsaved = false));
  editor.querySelector("[data-discard]").addEventListener("click", () => (unsaved = false));
  addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
}
