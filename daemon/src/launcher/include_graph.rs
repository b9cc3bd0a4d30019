//! The output of `-dependency-dot`.
//!
//! It is the one list of included files that has system headers even under `-MMD`, so the user's
//! own depfile can be left to clang.

use bstr::ByteSlice;
use foldhash::HashMap;

#[derive(Default)]
pub struct IncludeGraph {
    /// Each file's path, without the sysroot if it began with that. The default sysroot is `/`.
    labels: Vec<Vec<u8>>,
    /// From includer to included, by index.
    pub edges: Vec<(usize, usize)>,
}

impl IncludeGraph {
    pub fn parse(text: &[u8]) -> Option<Self> {
        let body = text.strip_prefix(b"digraph \"dependencies\" {\n")?.strip_suffix(b"}\n")?;
        let (mut graph, mut indices) = (Self::default(), HashMap::default());
        for line in body.lines() {
            let (node, rest) = line.trim_ascii_start().split_once_str(" ")?;
            if let Some(included) = rest.strip_prefix(b"-> ") {
                let included = included.strip_suffix(b";")?;
                graph.edges.push((*indices.get(node)?, *indices.get(included)?));
            } else {
                indices.insert(node, graph.labels.len());
                let label = rest.split_once_str("label=\"")?.1.strip_suffix(b"\"];")?;
                graph.labels.push(label.replace("\\", ""));
            }
        }
        Some(graph)
    }

    /// The two paths that each file may have: with the sysroot, and without.
    pub fn readings(&self, sysroot: &[u8]) -> impl Iterator<Item = [Vec<u8>; 2]> {
        self.labels.iter().map(move |label| [[sysroot, label].concat(), label.clone()])
    }
}
