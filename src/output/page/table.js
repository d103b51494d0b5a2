// A table that sorts by any column and shows its first rows until asked for all.
import {element} from "./dom.js";
import {grouped} from "./format.js";

const FIRST_ROWS = 12;

// A column has a `title`, a `cell` to draw a row, a `key` to sort by if it can be, and a `style`:
// "number" (right-aligned, largest first) "name", or "wide" (left out of narrow windows). The first
// column sorts at the start.
export class SortedTable {
  constructor(columns, rows) {
    Object.assign(this, {columns, rows, sortedBy: columns[0], isDescending: true, showsAll: false});
    this.heads = columns.map(column => element(`th.${column.style === "name" ? "" : column.style || ""}`,
      {scope: "col"},
      column.key ? element("button", {click: () => this.sort(column)}, column.title) : column.title));
    this.body = element("tbody", {});
    this.more = element("button.more", {click: () => {
      this.showsAll = !this.showsAll;
      this.draw();
    }});
    this.parts = [element("div.scroller", {},
      element("table", {}, element("thead", {}, element("tr", {}, this.heads)), this.body)), this.more];
    this.draw();
  }

  setRows(rows) {
    this.rows = rows;
    this.draw();
  }

  sort(column) {
    this.isDescending = column === this.sortedBy ? !this.isDescending : column.style === "number";
    this.sortedBy = column;
    this.draw();
  }

  draw() {
    const {key} = this.sortedBy;
    const sign = this.isDescending ? -1 : 1;
    const rows = [...this.rows].sort((a, b) => sign * ((key(a) > key(b)) - (key(a) < key(b))));
    this.heads.forEach(head => head.removeAttribute("aria-sort"));
    this.heads[this.columns.indexOf(this.sortedBy)]
      .setAttribute("aria-sort", this.isDescending ? "descending" : "ascending");
    this.body.replaceChildren(...rows.slice(0, this.showsAll ? rows.length : FIRST_ROWS).map(row =>
      element("tr", {}, this.columns.map(({style = "", cell}) => element(`td.${style}`, {}, cell(row))))));
    this.more.hidden = rows.length <= FIRST_ROWS;
    this.more.textContent = this.showsAll ? "Show fewer" : `Show all ${grouped(rows.length)}`;
  }
}
