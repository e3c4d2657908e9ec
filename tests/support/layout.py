"""Measures whether all of a page's text can be read without scrolling sideways."""

from support.browser import Browser

# Each word's boxes are held against the window, its card, and whatever around it hides overflow.
_FAULTS = r"""
const NUMBER = /^[-\u2212]?[\d.]+(e.\d+)?$/;
const faults = [], range = document.createRange(), { documentElement: root } = document;
if (root.scrollWidth > root.clientWidth) faults.push(`the page is ${root.scrollWidth} wide`);

function bounds(element) {
  let left = 0, right = root.clientWidth;
  for (; element; element = element.parentElement) {
    if (element.matches(".card") || getComputedStyle(element).overflowX !== "visible") {
      const inside = element.getBoundingClientRect().left + element.clientLeft;
      left = Math.max(left, inside), right = Math.min(right, inside + element.clientWidth);
    }
  }
  return { left: left - 1, right: right + 1 };
}

const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
while (texts.nextNode()) {
  const text = texts.currentNode, { left, right } = bounds(text.parentElement);
  for (const { 0: word, index } of text.data.matchAll(/\S+/g)) {
    range.setStart(text, index), range.setEnd(text, index + word.length);
    const boxes = [...range.getClientRects()].filter(({ width }) => width > 0);
    if (boxes.some((box) => box.left < left || box.right > right)) faults.push(`${word} is cut`);
    if (boxes.length > 1 && NUMBER.test(word)) faults.push(`${word} is on two lines`);
  }
}
return faults;
"""


def layout_faults(page: Browser) -> list[str]:
    """Charts draw themselves again in the frame after a change of size, so this waits for that."""
    page.driver.execute_async_script(
        "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))"
    )
    return list(page.driver.execute_script(_FAULTS))
