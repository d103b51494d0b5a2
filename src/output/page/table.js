// A table that sorts by any column and shows its first rows until asked for all.
import {element, leftOutOnPaper} from "./dom.js";
import {grouped} from "./format.js";

// A column has a `title`, a `cell` to draw a row, a `key` to sort by if it can be, and a `style`:
// "number" (right-aligned, largest first), "name" (takes the room that is left) or "picture". In a
// narrow window each row wraps, and its numbers carry their titles.
//
// `sortedBy` is the column to start with, and `partsOf` gives the rows to show under a row.
export class SortedTable {
  constructor(columns, rows, {sortedBy = columns[0], isDescending = true, firstRows = 12,
    partsOf = () => []} = {}) {
    Object.assign(this, {columns, rows, sortedBy, isDescending, firstRows, partsOf, showsAll: false});
    this.allRows = rows;
    this.heads = columns.map(column => element(`th.${column.style || ""}`, {scope: "col"},
      column.key ? element("button", {click: () => this.sort(column)}, column.title) : column.title));
    this.body = element("tbody", {});
    this.more = element("button.more", {click: () => {
      this.showsAll = !this.showsAll;
      this.draw();
    }});
    this.note = element("div.paper", {});
    this.parts = [element("table", {}, element("thead", {}, element("tr", {}, this.heads)), this.body),
      this.more, this.note];
    this.draw();
  }

  filter(test) {
    this.rows = this.allRows.filter(test);
    this.draw();
  }

  sort(column) {
    this.isDescending = column === this.sortedBy ? !this.isDescending
      : ["number", "picture"].includes(column.style);
    this.sortedBy = column;
    this.draw();
  }

  drawRow(row, kind) {
    return element(`tr.${kind}`, {}, this.columns.map(({title, style = "", cell}) =>
      element(`td.${style}`, {"data-title": title}, cell(row))));
  }

  draw() {
    const {key} = this.sortedBy;
    const sign = this.isDescending ? -1 : 1;
    const shown = [...this.rows].sort((a, b) => sign * ((key(a) > key(b)) - (key(a) < key(b))))
      .slice(0, this.showsAll ? this.rows.length : this.firstRows);
    const leftOut = this.allRows.length - shown.length;
    this.heads.forEach(head => head.removeAttribute("aria-sort"));
    this.heads[this.columns.indexOf(this.sortedBy)]
      .setAttribute("aria-sort", this.isDescending ? "descending" : "ascending");
    this.body.replaceChildren(...shown.flatMap(row =>
      [this.drawRow(row, ""), ...this.partsOf(row).map(part => this.drawRow(part, "part"))]));
    this.more.hidden = this.rows.length <= this.firstRows;
    this.more.textContent = this.showsAll ? "Show fewer" : `Show all ${grouped(this.rows.length)}`;
    this.note.hidden = !leftOut;
    this.note.replaceChildren(leftOutOnPaper(leftOut, "row"));
  }
}

// A column of bytes, or of another number that `format` writes.
export function numberColumn(title, key, format) {
  return {title, style: "number", key, cell: row => format(key(row))};
}
