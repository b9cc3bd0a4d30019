//! Places boxes and routes edges in layers, with dugong, a port of dagre.

use dugong::graphlib::{Graph, GraphOptions};
use dugong::{EdgeLabel, GraphLabel, NodeLabel, Point, WorkControl, WorkError};
use phid_client::Edge;

/// The most blocks that are drawn. More make a picture that nobody can follow.
pub const MOST_BLOCKS: usize = 2000;
/// Long edges can make even a small graph slow. Unlike a time limit, this gives the same page on
/// every machine. SQLite's largest function, of 1,857 blocks, takes 16 million units and 0.2 s.
const MOST_WORK: usize = 100_000_000;

pub struct Layout {
    pub width: f64,
    pub height: f64,
    /// The top left corner of each box.
    pub corners: Vec<Point>,
    /// The points that each edge passes.
    pub routes: Vec<Vec<Point>>,
}

struct Budget(usize);

impl WorkControl for Budget {
    fn charge(&mut self, units: usize) -> Result<(), WorkError> {
        self.0 = self.0.checked_sub(units).ok_or(WorkError::Interrupted)?;
        Ok(())
    }
}

/// `sizes` are widths and heights. Gives nothing if it would take too much work.
pub fn lay_out(sizes: &[(f64, f64)], edges: &[Edge]) -> Option<Layout> {
    let options = GraphOptions { directed: true, multigraph: true, compound: false };
    let mut graph = Graph::<NodeLabel, EdgeLabel, GraphLabel>::new(options);
    graph.set_graph(GraphLabel {
        nodesep: 22.0,
        ranksep: 34.0,
        edgesep: 14.0,
        marginx: 16.0,
        marginy: 16.0,
        ..GraphLabel::default()
    });
    let ids: Vec<String> = (0..sizes.len()).map(|index| format!("b{index}")).collect();
    let ends = |edge: &Edge| (&*ids[edge.from as usize], &*ids[edge.to as usize]);
    for (id, &(width, height)) in ids.iter().zip(sizes) {
        graph.set_node(id, NodeLabel { width, height, ..NodeLabel::default() });
    }
    for (from, to) in edges.iter().map(ends) {
        graph.set_edge_with_label(from, to, EdgeLabel { weight: 1.0, ..EdgeLabel::default() });
    }
    dugong::layout_controlled(&mut graph, &mut Budget(MOST_WORK)).ok()?;

    let corner = |id: &String| {
        let node = graph.node(id)?;
        Some(Point { x: node.x? - node.width / 2.0, y: node.y? - node.height / 2.0 })
    };
    let route = |(from, to)| Some(graph.edge(from, to, None)?.points.clone());
    Some(Layout {
        width: graph.graph().width,
        height: graph.graph().height,
        corners: ids.iter().map(corner).collect::<Option<_>>()?,
        routes: edges.iter().map(ends).map(route).collect::<Option<_>>()?,
    })
}
