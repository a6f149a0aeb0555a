// Draws the tree that the server made of a reply's Markdown. The server has checked each link's address.

/** @import { MarkdownNode } from "./protocol.js" */
import { element } from "./dom.js";

/** @type {Record<string, keyof HTMLElementTagNameMap | undefined>} */
const TAGS = {
  paragraph: "p",
  quote: "blockquote",
  list: "ul",
  item: "li",
  emphasis: "em",
  strong: "strong",
  strikethrough: "s",
  code: "code",
  code_block: "pre",
  rule: "hr",
  row: "tr",
  header_cell: "th",
  cell: "td",
};

/**
 * @param {MarkdownNode} node
 * @returns {Node | string}
 */
export function drawMarkdown({ type, text = "", href = "", start = 1, children = [] }) {
  const inner = children.map(drawMarkdown);
  switch (type) {
    case "text":
      return text;
    case "link":
      // A new tab keeps the chat open, and the title shows where a label leads.
      return element("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, ...inner);
    case "numbered_list":
      return element("ol", { start: String(start) }, ...inner);
    case "heading":
      // A real heading would join the outline of the page around the widget.
      return element("p", { class: "heading" }, ...inner);
    case "table":
      // A wide table scrolls, which a keyboard can do only if it has the focus.
      return element("div", { class: "table", tabindex: "0" }, element("table", {}, ...inner));
    default:
      return element(TAGS[type] ?? "span", {}, ...inner);
  }
}
