// Menus and dialogs. Anything with the class "cover" hides or dims the distractors beneath it.

const fades = { menuMs: 0, dialogMs: 0, backdrop: 0 };

function show(element, durationMs, opacity = 1) {
  document.body.append(styled(element, { opacity }));
  if (durationMs) element.animate({ opacity: [0, opacity] }, durationMs);
  return element;
}

function hide(element, durationMs) {
  if (!durationMs) return element.remove();
  element.animate({ opacity: [element.style.opacity, 0] }, durationMs);
  element.style.opacity = 0;
  later(durationMs, () => element.remove());
}

function openMenu(x, y, choose = () => {}) {
  if (document.querySelector(".menu")) return;
  const item = (text) =>
    clickable(div("item", text), "menu item", "choose a menu item", () => {
      menu.remove();
      choose(text);
    });
  const menu = show(div("menu popup cover", times(dice.int(3, 7), () => item(title(1, 2)))), fades.menuMs);
  menu.close = () => menu.remove();
  offer(menu.firstChild, "escape", () => [press("Escape", "close the menu")].values());
  const left = Math.min(x, innerWidth - menu.offsetWidth - 4);
  const top = Math.min(y, innerHeight - menu.offsetHeight - 4);
  styled(menu, { left: `${Math.round(left)}px`, top: `${Math.round(top)}px` });
}

function openMenuBelow(element, choose) {
  const rect = element.getBoundingClientRect();
  openMenu(rect.left, rect.bottom + 2, choose);
}

function openDialog() {
  const backdrop = show(div("backdrop cover"), fades.dialogMs, fades.backdrop);
  const close = () => [backdrop, dialog].forEach((element) => hide(element, fades.dialogMs));
  const buttons = [
    clickable(div("button", "Cancel"), "cancel", "cancel the dialog", close),
    clickable(div("button primary", "Save"), "confirm", "confirm the dialog", close),
  ];
  const control = dice.pick([checkbox, toggle, textField, slider])();
  const body = [div("heading", title(2, 3)), div("muted", prose(dice.int(1, 2))), control];
  const dialog = show(div("dialog popup cover column", body, div("row end", buttons)), fades.dialogMs);
  dialog.close = close;
}

function dialogButton() {
  return clickable(div("button primary", title(1, 1, look)), "dialog", "open a dialog", openDialog);
}

function dropdown() {
  const element = div("button dropdown", title());
  const open = () => openMenuBelow(element, (text) => (element.textContent = text));
  return clickable(element, "dropdown", "open a dropdown", open);
}

function menuTitle(opensOnHover) {
  const element = div("item hot", title(1, 1, look));
  if (!opensOnHover) return clickable(element, "menu", "open a menu", () => openMenuBelow(element));
  element.onRest = () => openMenuBelow(element);
  return offer(element, "menu", function* () {
    if (pointer.over !== element) yield* aim("hover", element, "open a menu by hovering");
  });
}

function withContextMenu(element) {
  on(element, "contextmenu", (event) => openMenu(event.clientX + 2, event.clientY + 2));
  return offer(element, "context menu", () => aim("right_click", element, "open a context menu"));
}

on(document, "contextmenu", (event) => event.preventDefault());
on(document, "keydown", (event) => {
  if (event.key === "Escape") [...document.querySelectorAll(".popup")].at(-1)?.close();
});
