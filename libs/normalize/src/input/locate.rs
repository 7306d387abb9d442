//! Finds the line of a field, for messages.

use serde_saphyr::granit_parser::{Event, Parser};

/// The line of the field at `path`, in the first map from `first_line` on, or of the last part of it that is there.
pub fn line_of(text: &str, first_line: u64, path: &[String]) -> u64 {
    let skipped: usize = text.split_inclusive('\n').take(first_line.saturating_sub(1) as usize).map(str::len).sum();
    let events = Parser::new_from_str(&text[skipped..]).map_while(Result::ok);
    let mut nodes = events.filter_map(|(event, span)| {
        let node = match event {
            Event::MappingStart { .. } => Node::Map,
            Event::SequenceStart { .. } => Node::List,
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => Node::End,
            Event::Scalar { value, .. } => Node::Leaf(value.into()),
            Event::Alias { .. } => Node::Leaf(String::new()),
            _ => return None,
        };
        Some((node, first_line + (span.start.line() as u64).saturating_sub(1)))
    });
    let mut found = nodes.find(|(node, _)| *node == Node::Map).unwrap_or((Node::End, first_line));
    for step in path {
        match child(&found.0, step, &mut nodes) {
            Some(child) => found = child,
            None => break,
        }
    }
    found.1
}

#[derive(PartialEq)]
enum Node {
    Map,
    List,
    End,
    Leaf(String),
}

/// The start of the child of this key or index, with the line of its key.
fn child(parent: &Node, step: &str, nodes: &mut impl Iterator<Item = (Node, u64)>) -> Option<(Node, u64)> {
    for index in 0_usize.. {
        let (first, line) = nodes.next().filter(|(node, _)| *node != Node::End)?;
        let (is_wanted, value) = match parent {
            Node::Map => (first == Node::Leaf(step.into()), nodes.next()?.0),
            Node::List => (step.parse() == Ok(index), first),
            _ => break,
        };
        if is_wanted {
            return Some((value, line));
        }
        let mut open = usize::from(matches!(value, Node::Map | Node::List));
        while open > 0 {
            match nodes.next()?.0 {
                Node::Map | Node::List => open += 1,
                Node::End => open -= 1,
                Node::Leaf(_) => {}
            }
        }
    }
    None
}
