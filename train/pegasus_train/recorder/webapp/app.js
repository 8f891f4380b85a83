// Builds the app: its theme, and the bars and navigation around a layout.

// Lightness of the page, panels, borders, text and muted text, in percent.
const THEMES = {
  light: [100, 96, 80, 12, 45],
  paper: [94, 99, 84, 22, 50],
  dark: [10, 16, 32, 90, 62],
  dim: [13, 16, 22, 58, 40],
};
const FONTS = ["DejaVu Sans", "Liberation Sans", "Open Sans", "Roboto", "Inter", "Liberation Serif"];
const MONO_FONTS = ["DejaVu Sans Mono", "Liberation Mono", "Fira Code"];

function applyTheme() {
  const theme = look.pick(Object.keys(THEMES));
  const [hue, tint] = [look.int(0, 359), look.int(0, 18)];
  const [page, panel, border, text, muted] = THEMES[theme].map((lightness) => `hsl(${hue} ${tint}% ${lightness}%)`);
  const accent = theme === "dim" ? `hsl(${hue} 28% 36%)` : `hsl(${hue} ${look.int(50, 85)}% 46%)`;
  const variables = {
    ...{ page, panel, border, text, muted, accent },
    font: `"${look.pick(FONTS)}", sans-serif`,
    mono: `"${look.pick(MONO_FONTS)}", monospace`,
    size: `${look.int(12, 16)}px`,
    gap: `${look.int(5, 12)}px`,
    radius: `${look.pick([0, 3, 6, 10])}px`,
    ease: `${look.pick([0, 0, 0, 120])}ms`,
    highlight: `${look.pick([0, 6, 10, 16])}%`,
  };
  for (const [name, value] of Object.entries(variables)) document.body.style.setProperty(`--${name}`, value);
  Object.assign(scrolling, { notchPx: look.pick([40, 60, 100]), halfLifeMs: look.pick([0, 35]) });
  Object.assign(fades, {
    menuMs: look.pick([0, 0, 120]),
    dialogMs: look.pick([0, 150, 300, 900]),
    backdrop: look.pick([0, 0.25, 0.5]),
  });
}

// A page arrives at once, or after a blank moment, or by fading in.
function loadPage(main, layout) {
  const style = dice.pick(["instant", "blank", "fade"]);
  const fill = () => main.replaceChildren(LAYOUTS[layout]());
  if (style === "blank") {
    main.replaceChildren(div("muted", "Loading…"));
    later(dice.int(100, 350), fill);
  } else fill();
  if (style === "fade") main.animate({ opacity: [0, 1] }, dice.int(150, 450));
}

function navigation(main, layout) {
  const link = (index) => {
    const element = div(index ? "item entry" : "item entry on", title(1, 1, look));
    return clickable(element, "page", "load a page", () => {
      selectOnly(element);
      loadPage(main, layout);
    });
  };
  return times(look.int(4, 6), link);
}

function topBar() {
  const opensOnHover = look.chance(0.5);
  const menus = times(look.int(2, 4), () => menuTitle(opensOnHover));
  const small = ["spinner", "clock"].filter(() => dice.chance(0.45)).map(slot);
  const bar = div("bar row", div("heading", title(1, 1, look)), menus, div("grow"), small, dialogButton());
  return styled(bar, { borderTop: `${look.pick([0, 0, 4])}px solid var(--accent)` });
}

function start({ application, seed, words }) {
  [look, dice, vocabulary] = [new Dice(application), new Dice(`${seed} ${application}`), words];
  scriptDice = new Dice(`script ${seed} ${application}`);
  const layout = application.split("-")[0];
  applyTheme();
  const main = div("main column grow", LAYOUTS[layout]());
  const links = navigation(main, layout);
  const beside = look.chance(0.65) && innerWidth > 900;
  const body = styled(div("split grow", beside ? div("side column", links) : [], main), {
    flexDirection: look.chance(0.2) ? "row-reverse" : "row",
  });
  document.body.append(topBar(), ...(beside ? [] : [div("bar row", links)]), body);
  const endless = dice.pick([null, null, null, null, "chart", "video", "webcam"]);
  if (endless === "webcam") document.body.append(slot(endless));
  else if (endless) body.append(div("side column", div("heading", "Live"), slot(endless), div("muted", prose(1))));
  mutations.observe(document.body, { subtree: true, childList: true, attributes: true, characterData: true });
}
