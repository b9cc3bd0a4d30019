//! A module's entities by kind, and the places in them that a shard has to rewrite.

use std::ops::Range;

use hashbrown::HashMap;
use phid_ir::{Header, Mention};
use rayon::prelude::*;

use super::Uncut;

/// Entities that one task searches. Most are metadata nodes of one line.
const TASK_ENTITIES: usize = 256;

/// The sections of the module, as ranges of its text.
#[derive(Default)]
pub struct Inventory<'a> {
    pub text: &'a [u8],
    /// The data layout and the triple.
    pub targets: Vec<Range<usize>>,
    /// As spelled, without quotes.
    pub source_name: &'a [u8],
    pub module_assembly: Vec<Range<usize>>,
    /// By name as spelled.
    pub comdats: HashMap<&'a [u8], Range<usize>>,
    pub symbols: Vec<(Entity, Header<'a>)>,
    /// The rest start after their ` = `.
    pub types: Vec<Entity>,
    pub groups: Vec<Entity>,
    pub nodes: Vec<Entity>,
    pub named_metadata: Vec<(&'a [u8], Entity)>,
    /// Each stand-in for an MD5, with the real one.
    pub checksums: Vec<([u8; 16], [u8; 16])>,
    holes: Vec<Hole>,
}

#[derive(Clone, Default)]
pub struct Entity {
    pub text: Range<usize>,
    holes: Range<usize>,
}

/// Text that is not copied into a shard as it stands.
#[derive(Clone, Copy)]
pub struct Hole {
    start: u32,
    end: u32,
    pub filling: Filling,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Filling {
    Symbol(u32),
    Type(u32),
    Group(u32),
    Node(u32),
    Position(u32),
    /// The hexadecimal digits of a source file's MD5, which changes at every edit.
    Checksum(u32),
    /// The text of an inline assembly statement, in its quotes. It is copied.
    Assembly,
    /// The node of a `!srcloc`, which holds byte offsets and serves only diagnostics.
    SourceOffsets,
}

impl Hole {
    pub fn place(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// Numbers by name as spelled. LLVM prints a name in one way only.
#[derive(Default)]
struct Names<'a> {
    symbols: HashMap<&'a [u8], u32>,
    types: HashMap<&'a [u8], u32>,
}

impl<'a> Inventory<'a> {
    pub fn take(text: &'a [u8]) -> Result<Self, Uncut> {
        if u32::try_from(text.len()).is_err() {
            return Err(Uncut::unusual(b"the module is over 4 GiB"));
        }
        let mut inventory = Self { text, ..Self::default() };
        let mut names = Names::default();
        let mut symbols = Vec::new();
        for entity in phid_ir::list_entities(text)? {
            match text[entity.start..] {
                [b'@' | b'd', ..] => symbols.push(entity),
                _ => inventory.file(entity, &mut names)?,
            }
        }
        let parse = |text_range: Range<usize>| {
            let header = Header::parse(text, text_range.clone())?;
            Ok((Entity { text: text_range, holes: 0..0 }, header))
        };
        inventory.symbols = symbols.into_par_iter().map(parse).collect::<phid_ir::Result<_>>()?;
        let spellings = inventory.symbols.iter().map(|(_, header)| &text[header.name.clone()]);
        names.symbols = spellings.zip(0..).collect();
        inventory.find_holes(&names)?;
        Ok(inventory)
    }

    pub fn holes(&self, entity: &Entity) -> &[Hole] {
        &self.holes[entity.holes.clone()]
    }

    pub fn holes_within(&self, entity: &Entity, part: &Range<usize>) -> &[Hole] {
        let holes = self.holes(entity);
        let before = |end| holes.partition_point(|hole| hole.place().start < end);
        &holes[before(part.start)..before(part.end)]
    }

    pub fn text_of(&self, entity: &Entity) -> &'a [u8] {
        &self.text[entity.text.clone()]
    }

    /// The nodes that an entity mentions.
    pub fn nodes_in(&self, entity: &Entity) -> impl Iterator<Item = u32> {
        self.holes(entity).iter().filter_map(|hole| match hole.filling {
            Filling::Node(node) => Some(node),
            _ => None,
        })
    }

    /// The attribute groups that a part of an entity mentions.
    pub fn groups_within(
        &self,
        entity: &Entity,
        part: &Range<usize>,
    ) -> impl Iterator<Item = usize> + use<'_> {
        self.holes_within(entity, part).iter().filter_map(|hole| match hole.filling {
            Filling::Group(group) => Some(group as usize),
            _ => None,
        })
    }

    pub fn compile_units(&self) -> impl Iterator<Item = u32> {
        self.nodes_listed(b"!llvm.dbg.cu")
    }

    fn nodes_listed(&self, name: &'static [u8]) -> impl Iterator<Item = u32> {
        let lists = self.named_metadata.iter().filter(move |(list, _)| *list == name);
        lists.flat_map(|(_, list)| self.nodes_in(list))
    }

    /// Whether the module flag called `name` is there, and not zero.
    pub fn has_flag(&self, name: &str) -> bool {
        let name = format!("!\"{name}\",");
        self.nodes_listed(b"!llvm.module.flags").any(|flag| {
            let flag = self.text_of(&self.nodes[flag as usize]);
            contains(flag, &name) && !flag.ends_with(b" 0}")
        })
    }

    /// Puts an entity that is not a symbol with its kind.
    fn file(&mut self, entity: Range<usize>, names: &mut Names<'a>) -> Result<(), Uncut> {
        let whole = &self.text[entity.clone()];
        if whole.starts_with(b"module asm") {
            self.module_assembly.push(entity);
            return Ok(());
        }
        let (name, value) = split_assignment(whole).ok_or_else(|| Uncut::unusual(whole))?;
        let value_entity = Entity { text: entity.end - value.len()..entity.end, holes: 0..0 };
        let is_next = |digits: &[u8], list: &[Entity]| {
            digits == itoa::Buffer::new().format(list.len()).as_bytes()
        };
        match name {
            [b'!', digits @ ..] if is_next(digits, &self.nodes) => self.nodes.push(value_entity),
            [b'!', b'a'..=b'z', ..] => self.named_metadata.push((name, value_entity)),
            [b'$', comdat @ ..] => drop(self.comdats.insert(comdat, entity)),
            // A numbered type could not be told from a value.
            [b'%', first, ..] if !first.is_ascii_digit() => {
                names.types.insert(name, self.types.len() as u32);
                self.types.push(value_entity);
            }
            b"source_filename" => self.source_name = &value[1..value.len() - 1],
            _ if name.starts_with(b"target ") => self.targets.push(entity),
            _ if name.strip_prefix(b"attributes #").is_some_and(|n| is_next(n, &self.groups)) => {
                self.groups.push(value_entity);
            }
            _ => return Err(Uncut::unusual(whole)),
        }
        Ok(())
    }

    fn find_holes(&mut self, names: &Names) -> Result<(), Uncut> {
        let search = Search {
            text: self.text,
            names,
            groups: self.groups.len() as u64,
            nodes: self.nodes.len() as u64,
        };
        let mut entities: Vec<&mut Entity> = (self.symbols.iter_mut().map(|(entity, _)| entity))
            .chain(self.named_metadata.iter_mut().map(|(_, entity)| entity))
            .chain([&mut self.types, &mut self.groups, &mut self.nodes].into_iter().flatten())
            .collect();
        let tasks = entities.par_chunks_mut(TASK_ENTITIES).map(|entities| {
            let mut holes = Vec::new();
            for entity in entities {
                entity.holes.start = holes.len();
                search.run(entity.text.clone(), &mut holes)?;
                entity.holes.end = holes.len();
            }
            Ok(holes)
        });
        let found = tasks.collect::<Result<Vec<_>, Uncut>>()?;
        self.holes.reserve(found.iter().map(Vec::len).sum());
        for (entities, holes) in entities.chunks_mut(TASK_ENTITIES).zip(found) {
            let base = self.holes.len();
            self.holes.extend(holes);
            for entity in entities {
                entity.holes = base + entity.holes.start..base + entity.holes.end;
                let holes = &mut self.holes[entity.holes.clone()];
                if let Some(hole) = holes.iter_mut().find(|h| h.filling == Filling::Checksum(0)) {
                    hole.filling = Filling::Checksum(self.checksums.len() as u32);
                    let mut real = [0; 16];
                    hex::decode_to_slice(&self.text[hole.place()], &mut real)
                        .map_err(|_| Uncut::unusual(&self.text[entity.text.clone()]))?;
                    let file = blake3::hash(&self.text[entity.text.start..hole.place().start]);
                    let stand_in = file.as_bytes()[..16].try_into().expect("that is its length");
                    self.checksums.push((stand_in, real));
                }
            }
        }
        Ok(())
    }
}

struct Search<'a> {
    text: &'a [u8],
    names: &'a Names<'a>,
    groups: u64,
    nodes: u64,
}

impl Search<'_> {
    fn run(&self, entity: Range<usize>, holes: &mut Vec<Hole>) -> Result<(), Uncut> {
        let mut stray = None;
        phid_ir::find_mentions(self.text, entity, |mention, mut place| {
            let (before, spelled) = (&self.text[..place.start], &self.text[place.clone()]);
            let filling = match mention {
                Mention::Global => self.names.symbols.get(spelled).copied().map(Filling::Symbol),
                Mention::Named => match self.names.types.get(spelled) {
                    Some(&named) => Some(Filling::Type(named)),
                    None => return,
                },
                Mention::Group(group) => {
                    (group < self.groups).then_some(Filling::Group(group as u32))
                }
                Mention::Metadata(_) if before.ends_with(b" !srcloc ") => {
                    Some(Filling::SourceOffsets)
                }
                Mention::Metadata(node) => {
                    (node < self.nodes).then_some(Filling::Node(node as u32))
                }
                Mention::Position(number) => number.try_into().ok().map(Filling::Position),
                Mention::String if before.ends_with(b"CSK_MD5, checksum: ") => {
                    place = place.start + 1..place.end - 1;
                    Some(Filling::Checksum(0))
                }
                Mention::String if starts_assembly(before) => Some(Filling::Assembly),
                Mention::String => return,
            };
            match filling {
                Some(filling) => {
                    holes.push(Hole { start: place.start as u32, end: place.end as u32, filling });
                }
                None => stray = Some(spelled),
            }
        })?;
        stray.map_or(Ok(()), |spelled| Err(Uncut::unusual(spelled)))
    }
}

fn starts_assembly(before: &[u8]) -> bool {
    [" asm ", " sideeffect ", " alignstack ", " inteldialect ", " unwind "]
        .iter()
        .any(|word| before.ends_with(word.as_bytes()))
}

/// The two sides of the first ` = ` that is not inside a quoted name.
fn split_assignment(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let from = if text.get(1) == Some(&b'"') { 2 + memchr::memchr(b'"', &text[2..])? } else { 0 };
    let equals = from + text[from..].iter().position(|&byte| byte == b'=')?;
    Some((text[..equals].strip_suffix(b" ")?, text[equals..].strip_prefix(b"= ")?))
}

pub fn contains(text: &[u8], part: &str) -> bool {
    memchr::memmem::find(text, part.as_bytes()).is_some()
}
