//! The page that `phid explain --html` writes.

use std::io::read_to_string;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::ZlibDecoder;

use crate::sandbox::{EXAMPLE, Expect, HOSTILE, Sandbox, chain};

/// The page, and the markup of each function.
fn page(sandbox: &Sandbox, module: impl AsRef<[u8]>, args: &str) -> (String, Vec<String>) {
    sandbox.write("a.ll", module);
    sandbox.phid(&format!("explain a.ll --html page.html {args}")).succeeds();
    let page = sandbox.read("page.html");
    let unpack = |rest: &str| {
        let packed = BASE64_STANDARD.decode(rest.split_once("</script>").unwrap().0).unwrap();
        read_to_string(ZlibDecoder::new(&packed[..])).unwrap()
    };
    let functions = page.split(r#"type="text/plain">"#).skip(1).map(unpack).collect();
    (page, functions)
}

fn view<'a>(function: &'a str, name: &str) -> &'a str {
    let rest = function.split_once(&format!(r#"<section data-view="{name}">"#)).unwrap().1;
    rest.split_once("</section>").unwrap().0
}

/// The numbers of boxes and edges in each graph.
fn shapes(view: &str) -> Vec<(usize, usize)> {
    let count = |svg: &str| (svg.matches("<g ").count(), svg.matches("<path ").count());
    view.split("<svg").skip(1).map(count).collect()
}

#[test]
fn draws_both_graphs_before_and_after_and_loads_nothing() {
    let sandbox = Sandbox::new();
    let (page, functions) = page(&sandbox, EXAMPLE, "--passes mem2reg,phi-cycles");
    let [clamp, pick, count] = &functions[..] else { panic!("{page}") };
    assert_eq!(shapes(view(clamp, "flow")), [(5, 5), (5, 5)]);
    assert_eq!(shapes(view(clamp, "dominators")), [(5, 4), (5, 4)]);
    assert_eq!(view(clamp, "flow").matches(r#"<rect class="phi""#).count(), 1);
    assert!(view(clamp, "dominators").contains(">2 unsafe<"));
    assert!(view(clamp, "diff").contains(r#"<div class="removed">-  %over = alloca i1</div>"#));
    assert!(clamp.contains("<strong>mem2reg</strong>"));
    assert_eq!(shapes(view(pick, "flow")), [(4, 4)]);
    assert_eq!(view(count, "flow").matches(r#"<path class="back""#).count(), 2);
    for text in functions.iter().chain([&page]) {
        assert!(!text.contains("://") && !text.contains(" src=") && !text.contains("<link"));
    }
}

#[test]
fn names_stay_text() {
    let sandbox = Sandbox::new();
    let (page, functions) = page(&sandbox, HOSTILE, "");
    for text in [&page, &functions[0]] {
        assert!(text.contains(r"&lt;/script&gt;&lt;img src=x&gt;&amp;amp;'&quot;\1B"));
        assert!(!text.contains("<img") && !text.contains("<!--") && !text.contains('\x1b'));
    }
    assert!(functions[0].contains(r#"data-block="%&quot;'&gt;&lt;img src=y&gt;&quot;""#));
    assert!(functions[0].contains(r"%&quot;&lt;i&gt;\FF&quot; = alloca"));
}

#[test]
fn a_graph_past_a_limit_says_so_and_is_still_listed() {
    let sandbox = Sandbox::new();
    let (_, functions) = page(&sandbox, chain(1999), "--passes phi-cycles");
    assert_eq!(shapes(view(&functions[0], "flow")), [(2000, 1999); 2]);

    let (_, functions) = page(&sandbox, chain(2000), "--passes phi-cycles");
    assert!(view(&functions[0], "flow").contains("it has 2001 blocks, and the limit is 2000"));
    assert_eq!(view(&functions[0], "blocks").matches("<article").count(), 2 * 2001);

    // Every block leaves for the last, so each edge crosses all the layers between.
    let test = |n| format!("b{n}:\n  br i1 %c, label %b{}, label %b1900\n", n + 1);
    let blocks: String = (0..1900).map(test).collect();
    let ladder = format!("define void @f(i1 %c) {{\n{blocks}b1900:\n  ret void\n}}\n");
    let (_, functions) = page(&sandbox, ladder, "--passes mem2reg");
    assert!(view(&functions[0], "flow").contains("too tangled"));
    assert_eq!(shapes(view(&functions[0], "dominators")), [(1901, 1900)]);
}

/// Uses the page as a reader would, and leaves what it saw in the title.
const READER: &str = r#"<script type="module">
const one = (selector) => document.querySelector(selector);
const texts = (selector) => [...document.querySelectorAll(selector)].map((e) => e.textContent);
const until = (done) => new Promise((resolve) => {
  new MutationObserver(() => done() && resolve()).observe(document.body, { subtree: true, attributes: true });
  if (done()) resolve();
});
await until(() => one(".on .graph[width]"));
const seen = [one("h2").textContent, one(".on .graph").getBoundingClientRect().height > 0];
const width = () => one(".on .graph").getAttribute("width");
const unzoomed = width();
one("[title='Zoom in']").click();
seen.push(Math.round((100 * width()) / unzoomed));
one("select").value = "changed";
one("select").dispatchEvent(new Event("change"));
seen.push(one("p#shown").textContent);
one("input").value = "SCRIPT";
one("input").dispatchEvent(new Event("input"));
seen.push(one("p#shown").textContent);
one("nav a:not([hidden])").click();
await until(() => one("h2").textContent.includes("script"));
one("[data-tab=dominators]").click();
await until(() => one("[data-view=dominators].on"));
one(".remark").click();
seen.push(texts(".on g.selected .name").length, texts("div#selected h4").length, document.images.length);
document.title = seen.join("|");
</script>"#;

#[test]
fn works_in_a_browser() {
    let sandbox = Sandbox::new();
    let (page, _) = page(&sandbox, [EXAMPLE.as_bytes(), HOSTILE].concat(), "--passes mem2reg");
    sandbox.write("page.html", page + READER);
    let args = "--headless --no-sandbox --disable-background-networking \
        --virtual-time-budget=60000 --dump-dom page.html";
    let output = sandbox.command("chromium", args).output().expect("chromium runs");
    let document = String::from_utf8(output.stdout).unwrap();
    let title = document.split_once("<title>").and_then(|(_, rest)| rest.split_once("</title>"));
    assert_eq!(title.unwrap().0, "@clamp|true|125|2 of 4 shown|1 of 4 shown|2|2|0");
}
