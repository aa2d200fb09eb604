// Draws the page from its address, now and whenever that changes.

function showAddress() {
  const address = readAddress();
  showGrid(viewOf(address));
  pointRowLinks();
  showRow(address);
}

/** Paper has no folds and no "Show more", so all is opened for it, and put back after. */
function setUpPrinting() {
  let folded = [];
  addEventListener("beforeprint", () => {
    for (const fold of document.querySelectorAll("details:not([open])")) {
      folded.push(fold);
      fold.open = true;
    }
    showGrid({ ...viewOf(readAddress()), limit: rows.length });
    pointRowLinks();
  });
  addEventListener("afterprint", () => {
    for (const fold of folded) fold.open = false;
    folded = [];
    showAddress();
  });
}

addCharts();
setUpGrid();
setUpRows();
setUpPrinting();
showAddress();
addEventListener("hashchange", showAddress);
// A browser may put its own memory of the controls back after Back.
addEventListener("pageshow", showAddress);

// A link with filters is a link to the list. After a reload or Back, the browser keeps the reader's place.
const isNewVisit = performance.getEntriesByType("navigation")[0]?.type === "navigate";
if (isNewVisit && location.hash.includes("=")) byId("row-list").scrollIntoView();
