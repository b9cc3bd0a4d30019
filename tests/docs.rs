//! Every link in the Markdown leads somewhere, and so does each mention of a page in other files.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use walkdir::{DirEntry, WalkDir};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The project's text files, without what builds and tools leave among them.
fn files() -> impl Iterator<Item = (PathBuf, String)> {
    let is_ours = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let marks = ["CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt"];
        let is_made = name == "target" || marks.iter().any(|it| entry.path().join(it).exists());
        entry.depth() == 0 || !(name.starts_with('.') || is_made)
    };
    let entries = WalkDir::new(ROOT).into_iter().filter_entry(is_ours).flatten();
    let files = entries.filter(|entry| entry.file_type().is_file()).map(DirEntry::into_path);
    files.filter_map(|path| fs::read_to_string(&path).ok().map(|text| (path, text)))
}

fn parse(markdown: &str) -> Parser<'_> {
    Parser::new_ext(markdown, Options::ENABLE_TABLES)
}

/// As GitHub makes them from the headings.
fn anchors(markdown: &str) -> Vec<String> {
    let (mut anchors, mut heading) = (Vec::new(), String::new());
    for event in parse(markdown) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(text) | Event::Code(text) => heading.push_str(&text),
            Event::End(TagEnd::Heading(_)) => {
                heading.retain(|c| c.is_alphanumeric() || " -_".contains(c));
                anchors.push(heading.to_lowercase().replace(' ', "-"));
            }
            _ => {}
        }
    }
    anchors
}

fn dead_links(page: &Path, markdown: &str) -> Vec<String> {
    let links = parse(markdown).filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url),
        _ => None,
    });
    let is_alive = |link: &str| {
        let beside = |file| page.with_file_name(file);
        let has = |text: &str, anchor| anchors(text).iter().any(|it| it == anchor);
        match link.split_once('#') {
            _ if link.contains("://") => true,
            None => beside(link).exists(),
            Some(("", anchor)) => has(markdown, anchor),
            Some((file, anchor)) => fs::read_to_string(beside(file)).is_ok_and(|t| has(&t, anchor)),
        }
    };
    links.filter(|link| !is_alive(link)).map(|link| link.to_string()).collect()
}

/// The pages that a comment or a message names by their path from the root.
fn dead_mentions(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"/.-_".contains(c));
    let words = words.map(|word| word.trim_end_matches('.'));
    let pages = words.filter(|word| word.starts_with("docs/") && word.ends_with(".md"));
    pages.filter(|page| !Path::new(ROOT).join(page).exists()).map(str::to_owned).collect()
}

#[test]
fn no_link_is_dead() {
    let (mut dead, mut pages) = (Vec::new(), 0);
    for (path, text) in files() {
        let is_page = path.extension().is_some_and(|extension| extension == "md");
        pages += usize::from(is_page);
        let links = if is_page { dead_links(&path, &text) } else { dead_mentions(&text) };
        dead.extend(links.iter().map(|link| format!("{}: {link}", path.display())));
    }
    assert!(pages > 0 && dead.is_empty(), "in {pages} pages:\n{}", dead.join("\n"));
}

#[test]
fn a_missing_file_or_heading_is_noticed() {
    let page = "# `phid opt`, too\n\n[a](#phid-opt-too) [b](#opt) [c](README.md#phid) \
        [d](README.md#none) [e](LICENSE) ![f](none.png) `[g](code)`";
    let dead = dead_links(&Path::new(ROOT).join("page.md"), page);
    assert_eq!(dead, ["#opt", "README.md#none", "none.png"]);
    let missing = ["docs", "none.md"].join("/");
    assert_eq!(dead_mentions(&format!("`docs/cli.md`; see {missing}.")), [missing]);
}
