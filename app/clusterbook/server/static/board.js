// Keeps a board up to date in place, so that the scroll position and whatever is unfolded stay as they are.

async function refresh() {
  const board = document.getElementById("board");
  const response = await fetch(location.href, { redirect: "manual", signal: AbortSignal.timeout(30000) });
  if (response.type === "opaqueredirect" || [401, 403, 404].includes(response.status)) {
    return location.reload(); // Signed out, or the launch is deleted. The page itself says which.
  }
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page.getElementById("board");
  if (!fresh) throw new Error(`The server answered ${response.status}`);
  if (isInUse(board)) return;
  for (const part of board.querySelectorAll("details[id]")) {
    page.getElementById(part.id)?.toggleAttribute("open", part.open);
  }
  const focusable = "a, button, summary, [tabindex]";
  const focused = [...board.querySelectorAll(focusable)].indexOf(document.activeElement);
  board.replaceWith(fresh);
  fresh.querySelectorAll(focusable)[focused]?.focus({ preventScroll: true });
  document.querySelector(".heading").replaceWith(page.querySelector(".heading"));
}

// Someone is typing in it, or has selected text to copy.
function isInUse(board) {
  const selection = getSelection();
  return board.matches(":has(input:focus)") || (!selection.isCollapsed && board.contains(selection.anchorNode));
}

function refreshLater() {
  const seconds = Number(document.getElementById("board").dataset.seconds);
  if (!seconds) return;
  setTimeout(async () => {
    const stale = document.getElementById("stale");
    try {
      if (!document.hidden) await refresh();
      stale.hidden = true;
    } catch {
      stale.hidden = false;
    }
    refreshLater();
  }, seconds * 1000);
}

refreshLater();
