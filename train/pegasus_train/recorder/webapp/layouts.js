// The main area of each kind of app. recipe.py says which are kept for testing.

const LAYOUTS = {
  form() {
    const controls = [textField, textField, textField, checkbox, checkbox, toggle, dropdown, slider, radios, stepper];
    const line = () => div("row", div("label", title(1, 2)), dice.pick(controls)());
    const section = () => div("card column", div("heading", title(2)), paragraph(1), times(dice.int(3, 5), line));
    return tabs(() => scroller("form column grow", times(9, section)));
  },

  table() {
    const line = () => div("row", tickBox(), cell(title(1, 2)), cell(date()), cell(amount()), chip(), star());
    const rows = () => list("grow", times(60, line));
    const holder = div("column grow", rows());
    const search = textField(() => holder.replaceChildren(rows()));
    return div("column grow", toolbar(search, dropdown(), dialogButton(), toggle()), holder);
  },

  mail() {
    const letter = () => [div("heading", title(3, 5)), ...times(dice.int(3, 9), () => paragraph(3))];
    const reader = scroller("column grow", letter());
    const line = () => div("row", tickBox(), div("grow", title(2), div("muted cell", words(5))), star());
    const inbox = list("inbox", times(30, line), () => reader.replaceChildren(...letter()));
    return div("split grow", inbox, div("column grow", toolbar(dialogButton(), dropdown()), reader, textField()));
  },

  editor() {
    const tools = toolbar([..."BIU"].map(formatButton), dropdown(), stepper(), slider(), dialogButton());
    const sheet = () => scroller("card column grow", times(14, () => paragraph(dice.int(2, 5), true)));
    return div("column grow", tools, tabs(sheet));
  },

  kanban() {
    const lane = () => div("lane column grow", div("heading", title()), times(dice.int(1, 3), movableCard));
    const lanes = div("split grow", times(look.int(3, 4), lane));
    const add = textField(() => lanes.firstChild.firstChild.after(movableCard()));
    return div("column grow", toolbar(add, checkbox(), dropdown(), dialogButton()), lanes);
  },

  dashboard() {
    const control = () => dice.pick([toggle, slider, checkbox, dropdown, stepper])();
    const tile = () => div("card column", div("row", title(1, 2), star()), div("heading", amount()), barChart(), control());
    return div("column grow", toolbar(radios(), dialogButton()), tabs(() => scroller("tiles grow", times(18, tile))));
  },

  terminal() {
    const output = () => div("text", `${date()}  ${amount().padStart(7)}  ${words(1, 4).replaceAll(" ", "_")}`);
    const run = (text) => [div("text", `$ ${text}`), ...times(dice.int(1, 9), output)];
    return tabs(() => conversation("console", [paragraph(2), ...times(8, () => run(words(2))).flat()], run, "prompt"));
  },

  files() {
    const name = () => `${words(1)}.${dice.pick(["txt", "csv", "png", "pdf"])}`;
    const icon = () => styled(div("icon"), { background: colour() });
    const line = () => div("row", tickBox(), icon(), cell(name()), cell(`${amount()} kB`), cell(date()));
    const facts = () => [picture("6em"), div("heading", name()), paragraph(2), toggle(), textField()];
    const details = div("card column details", facts());
    const entries = list("grow", times(50, line), () => details.replaceChildren(...facts()));
    return div("column grow", toolbar(dropdown(), radios(), dialogButton()), div("split grow", entries, details));
  },

  chat() {
    const bubble = (content) => withContextMenu(div("card row bubble", content, star()));
    const history = times(25, () => bubble(paragraph(dice.int(1, 2))));
    const thread = conversation("", history, (text) => [bubble(div("text", text))], "field");
    const rooms = list("details", times(24, () => div("row", `# ${words(1)}`)));
    return div("split grow", thread, rooms);
  },

  gallery() {
    const tile = () => div("card column", picture("7em"), div("row", tickBox(), title(), star()), stepper());
    const filters = toolbar(textField(), slider(), times(3, chip), dropdown());
    return div("column grow", filters, tabs(() => scroller("tiles grow", times(24, tile))));
  },
};
