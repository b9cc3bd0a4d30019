//! Writes a shard as a module. Types, attribute groups and metadata are included when first
//! mentioned and numbered in that order, so nothing outside the shard shows in its text.

use std::ops::Range;

use hashbrown::{HashMap, HashSet};
use phid_ir::{Linkage, SymbolKind};

use super::Shard;
use super::contents::{Contents, Form};
use super::debug::{self, DebugInfo};
use super::exports::Source;
use super::inventory::{Entity, Filling};
use super::symbols::{Id, Symbol, USED_LISTS};

/// Named metadata that only adds to the object, and so is needed once.
const WRITTEN_ONCE: [&str; 4] =
    ["!llvm.ident", "!llvm.commandline", "!llvm.linker.options", "!llvm.dependent-libraries"];

/// Ends the declaration of a function that the module defines. LLVM would take a bare `malloc` for
/// the C library's, which touches none of the program's memory.
const OUR_OWN: &str = " nobuiltin";

impl Source<'_> {
    pub fn write(&self, contents: &Contents) -> Shard {
        let mut writer = Writer {
            source: self,
            forms: contents.symbols.iter().copied().collect(),
            out: Vec::new(),
            numbers: Vec::new(),
            types: Numbering::default(),
            groups: Numbering::default(),
            nodes: Numbering::default(),
            late_symbols: Vec::new(),
            variables: Vec::new(),
        };
        for &(id, form) in &contents.symbols {
            writer.symbol(id, form);
        }
        writer.used_lists(contents);
        writer.metadata(contents.has_remainder);
        while let Some(id) = writer.late_symbols.pop() {
            writer.symbol(id, Form::Declaration);
            writer.pending_nodes(contents.has_remainder);
        }
        while let Some((number, group)) = writer.groups.next_unwritten() {
            writer.definition("attributes #", number, &self.inventory.groups[group]);
        }
        // LLVM wants a type's body before its first `alloca`.
        let body = std::mem::take(&mut writer.out);
        writer.preamble(contents);
        let (mut bare_text, mut numbers) = (writer.out, writer.numbers);
        numbers.iter_mut().for_each(|[at, _]| *at += bare_text.len() as u32);
        bare_text.extend(body);

        let homed = contents.symbols.iter().filter(|(_, form)| *form == Form::Home);
        let functions = homed.map(|&(id, _)| &self.symbols.all[id]).filter(|s| s.is_function());
        let positions: Vec<u8> = numbers.iter().flat_map(|[_, n]| n.to_le_bytes()).collect();
        Shard {
            code: blake3::hash(&bare_text).into(),
            positions: blake3::hash(&positions).into(),
            weight: contents.weight,
            functions: functions.map(|f| String::from_utf8_lossy(&f.name).into_owned()).collect(),
            bare_text,
            numbers,
        }
    }
}

/// Gives numbers in the order of first mention.
#[derive(Default)]
struct Numbering {
    numbers: HashMap<u32, u32>,
    originals: Vec<u32>,
    written: usize,
}

impl Numbering {
    fn number(&mut self, original: u32) -> u32 {
        *self.numbers.entry(original).or_insert_with(|| {
            self.originals.push(original);
            self.originals.len() as u32 - 1
        })
    }

    /// The new and the original number of the next that has been mentioned and not defined.
    fn next_unwritten(&mut self) -> Option<(u32, usize)> {
        let original = *self.originals.get(self.written)?;
        self.written += 1;
        Some((self.written as u32 - 1, original as usize))
    }
}

struct Writer<'a> {
    source: &'a Source<'a>,
    forms: HashMap<Id, Form>,
    out: Vec<u8>,
    numbers: Vec<[u32; 2]>,
    types: Numbering,
    groups: Numbering,
    nodes: Numbering,
    /// Those that only metadata mentions, and that are not yet declared.
    late_symbols: Vec<Id>,
    /// The debug descriptions of the variables so far.
    variables: Vec<u32>,
}

impl Writer<'_> {
    fn put(&mut self, text: impl AsRef<[u8]>) {
        self.out.extend_from_slice(text.as_ref());
    }

    fn put_number(&mut self, prefix: &str, number: u32) {
        self.put(prefix);
        self.put(itoa::Buffer::new().format(number));
    }

    fn put_name(&mut self, id: Id) {
        let export = &self.source.exports[id];
        let form = *self.forms.entry(id).or_insert_with(|| {
            self.late_symbols.push(id);
            Form::Declaration
        });
        let at_home = export.spelled_at_home.as_ref().filter(|_| form == Form::Home);
        self.put(at_home.unwrap_or(&export.spelled));
    }

    fn put_node(&mut self, node: u32) {
        let number = self.nodes.number(node);
        self.put_number("!", number);
    }

    /// Copies a part of an entity, filling its holes.
    fn copy(&mut self, entity: &Entity, part: Range<usize>) {
        let inventory = self.source.inventory;
        let mut from = part.start;
        let holes = match part == entity.text {
            true => inventory.holes(entity),
            false => inventory.holes_within(entity, &part),
        };
        for hole in holes {
            self.put(&inventory.text[from..hole.place().start]);
            from = hole.place().end;
            match hole.filling {
                Filling::Symbol(id) => self.put_name(id as Id),
                Filling::Type(named) => {
                    let number = self.types.number(named);
                    self.put_number("%.t", number);
                }
                Filling::Group(group) => {
                    let number = self.groups.number(group);
                    self.put_number("#", number);
                }
                Filling::Node(node) => self.put_node(node),
                Filling::Position(number) => self.numbers.push([self.out.len() as u32, number]),
                Filling::Checksum(file) => {
                    self.put(hex::encode(inventory.checksums[file as usize].0))
                }
                Filling::Assembly => from = hole.place().start,
                // Without an offset, clang would ignore a call to an `error` function.
                Filling::SourceOffsets => self.put("!{i64 1}"),
            }
        }
        self.put(&inventory.text[from..part.end]);
    }

    /// Copies a part of a symbol, less its comdat.
    fn copy_ungrouped(&mut self, symbol: &Symbol, part: Range<usize>) {
        let comdat = symbol.header.comdat.as_ref().map_or(part.end..part.end, |(at, _)| at.clone());
        self.copy(symbol.entity, part.start..comdat.start);
        self.copy(symbol.entity, comdat.end..part.end);
    }

    fn definition(&mut self, prefix: &str, number: u32, entity: &Entity) {
        self.put_number(prefix, number);
        self.put(" = ");
        self.copy(entity, entity.text.clone());
        self.put("\n");
    }

    fn symbol(&mut self, id: Id, form: Form) {
        let Source { inventory, symbols, exports, .. } = self.source;
        let (symbol, export) = (&symbols.all[id], &exports[id]);
        let (entity, header) = (symbol.entity, symbol.header);
        let is_own = matches!(form, Form::Home | Form::Copy);
        let mut signature = header.signature.clone();
        if !symbol.is_defined() {
            self.copy(entity, entity.text.clone());
        } else if header.kind == SymbolKind::Alias && !is_own {
            self.declare_alias(id);
        } else {
            match form {
                _ if !symbol.is_function() => {
                    self.put_name(id);
                    self.put(" = ");
                }
                Form::Declaration => self.put("declare "),
                _ => self.put("define "),
            }
            self.qualifiers(id, form);
            // Zeros take no room in the object while they are not constant.
            let initialiser = inventory.text[header.keyword_and_type.end..].trim_ascii_start();
            let is_bss = is_own && initialiser.starts_with(b"zeroinitializer");
            if symbol.is_never_written && export.is_shared && !is_bss {
                self.copy(entity, signature.start..header.keyword_and_type.start);
                self.put("constant");
                signature.start = header.keyword_and_type.start + "global".len();
            }
            if is_own {
                self.copy(entity, signature.start..entity.text.end);
            } else if symbol.is_function() && form == Form::Declaration {
                self.copy(entity, signature);
                self.put(OUR_OWN);
            } else {
                let value_end = header.value.as_ref().map_or(signature.end, |value| value.end);
                let properties = if form == Form::Import { signature.end } else { value_end };
                self.copy(entity, signature);
                self.copy_ungrouped(symbol, properties..header.attachments.start);
            }
        }
        if is_own || !symbol.is_defined() {
            self.variables.extend(debug::descriptions(inventory, symbol));
        } else if self.is_described(id) {
            for description in debug::descriptions(inventory, symbol) {
                self.put(", !dbg ");
                self.put_node(description);
                self.variables.push(description);
            }
        }
        self.put("\n");
        if let (Some(at_home), Form::Home) = (&export.spelled_at_home, form) {
            self.put(
                [&export.spelled[..], b" = hidden alias void (), ptr ", at_home, b"\n"].concat(),
            );
        }
    }

    /// Whether a variable from another shard is described to the debugger here too.
    fn is_described(&self, id: Id) -> bool {
        let symbol = &self.source.symbols.all[id];
        let is_everywhere = |debug: &DebugInfo| debug.everywhere.binary_search(&id).is_ok();
        symbol.is_defined()
            && (debug::is_named_static(self.source.inventory, symbol)
                || self.source.debug.is_some_and(is_everywhere))
    }

    /// The linkage, preemption and visibility of a symbol that the module defines.
    fn qualifiers(&mut self, id: Id, form: Form) {
        let (header, export) = (self.source.symbols.all[id].header, &self.source.exports[id]);
        let linkage = match (form, header.linkage) {
            (Form::Declaration, _) => Linkage::External,
            (Form::Import, _) => Linkage::AvailableExternally,
            (_, linkage) if !export.is_shared => linkage,
            (_, Linkage::Private | Linkage::Internal) => Linkage::External,
            // LLVM would drop these if their home has no use for them.
            (_, Linkage::LinkOnce) => Linkage::Weak,
            (_, Linkage::LinkOnceOdr) => Linkage::WeakOdr,
            (_, linkage) => linkage,
        };
        // On a variable, the keyword `external` means that there is no initialiser.
        if linkage != Linkage::External || form == Form::Declaration {
            self.put(linkage.keyword());
            self.put(" ");
        }
        if export.is_promoted && (form != Form::Home || export.spelled_at_home.is_none()) {
            self.put("hidden ");
        } else {
            self.put(if header.is_dso_local { "dso_local " } else { "" });
            self.put(header.visibility);
            self.put(if header.visibility.is_empty() { "" } else { " " });
        }
    }

    fn declare_alias(&mut self, id: Id) {
        let symbol = &self.source.symbols.all[id];
        let Range { start: keyword, end } = symbol.header.keyword_and_type;
        let start = keyword + "alias ".len();
        match parameters_start(&self.source.inventory.text[start..end]) {
            Some(parameters) => {
                self.put("declare ");
                self.qualifiers(id, Form::Declaration);
                self.copy(symbol.entity, start..start + parameters);
                self.put_name(id);
                self.copy(symbol.entity, start + parameters..end);
                self.put(OUR_OWN);
            }
            None => {
                self.put_name(id);
                self.put(" = ");
                self.qualifiers(id, Form::Declaration);
                self.copy(symbol.entity, symbol.header.signature.start..keyword);
                self.put("global ");
                self.copy(symbol.entity, start..end);
            }
        }
    }

    fn used_lists(&mut self, contents: &Contents) {
        for (list, name) in USED_LISTS.into_iter().enumerate() {
            let is_listed = |&&(id, form): &&(Id, Form)| match form {
                Form::Home | Form::Copy => self.source.symbols.all[id].is_listed[list],
                // LLVM would drop an unused declaration, and with it the variable's address.
                _ => name == "llvm.compiler.used" && self.is_described(id),
            };
            let members: Vec<Id> = contents.symbols.iter().filter(is_listed).map(|s| s.0).collect();
            if !members.is_empty() {
                self.put(format!("@{name} = appending global [{} x ptr] [", members.len()));
                for (index, id) in members.into_iter().enumerate() {
                    self.put(if index == 0 { "ptr " } else { ", ptr " });
                    self.put_name(id);
                }
                self.put("], section \"llvm.metadata\"\n");
            }
        }
    }

    fn metadata(&mut self, has_remainder: bool) {
        for (name, list) in &self.source.inventory.named_metadata {
            if has_remainder || !WRITTEN_ONCE.iter().any(|once| once.as_bytes() == *name) {
                self.put([name, &b" = "[..]].concat());
                self.copy(list, list.text.clone());
                self.put("\n");
            }
        }
        self.pending_nodes(has_remainder);
    }

    fn pending_nodes(&mut self, has_remainder: bool) {
        let Source { inventory, debug, is_whole, .. } = self.source;
        while let Some((number, node)) = self.nodes.next_unwritten() {
            match debug.filter(|debug| debug.unit as usize == node && !is_whole) {
                Some(debug) => self.compile_unit(number, debug, has_remainder),
                None => self.definition("!", number, &inventory.nodes[node]),
            }
        }
    }

    fn compile_unit(&mut self, number: u32, debug: &DebugInfo, has_remainder: bool) {
        let inventory = self.source.inventory;
        let unit = &inventory.nodes[debug.unit as usize];
        self.put_number("!", number);
        self.put(" = ");
        let mut from = unit.text.start;
        for list in &debug.lists {
            self.copy(unit, from..list.place.start);
            from = list.place.end;
            let mut items = list.for_all.clone();
            if list.holds_variables {
                items.append(&mut self.variables);
            }
            if has_remainder {
                items.extend(&list.remainder);
            }
            self.put("!{");
            for (index, item) in items.into_iter().enumerate() {
                self.put(if index == 0 { "" } else { ", " });
                self.put_node(item);
            }
            self.put("}");
        }
        self.copy(unit, from..unit.text.end);
        self.put("\n");
    }

    fn preamble(&mut self, contents: &Contents) {
        let Source { inventory, symbols, .. } = self.source;
        // The object records no more than this, and the folder would tie a shard to a checkout.
        let file = phid_ir::base_name(inventory.source_name);
        self.put([b"source_filename = \"", file, b"\"\n"].concat());
        let assembly = inventory.module_assembly.iter().filter(|_| contents.has_remainder);
        let own =
            contents.symbols.iter().filter(|(_, form)| matches!(form, Form::Home | Form::Copy));
        let mut seen = HashSet::new();
        let comdats = own
            .filter_map(|&(id, _)| symbols.all[id].header.comdat.as_ref())
            .filter(|(_, name)| seen.insert(*name))
            .filter_map(|(_, name)| inventory.comdats.get(name));
        for line in inventory.targets.iter().chain(assembly).chain(comdats) {
            self.put(&inventory.text[line.clone()]);
            self.put("\n");
        }
        while let Some((number, named)) = self.types.next_unwritten() {
            self.definition("%.t", number, &inventory.types[named]);
        }
    }
}

/// Where the parameters of a function type start, if it is one.
fn parameters_start(of_type: &[u8]) -> Option<usize> {
    let mut depth = 0;
    let open = of_type.strip_suffix(b")")?.iter().rposition(|&byte| {
        depth += i32::from(byte == b')') - i32::from(byte == b'(');
        depth < 0
    })?;
    of_type[..open].ends_with(b" ").then_some(open)
}
