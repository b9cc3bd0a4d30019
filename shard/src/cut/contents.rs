//! What each shard holds: its own definitions, the bodies that it may inline, and declarations.

use hashbrown::HashMap;
use rayon::prelude::*;

use super::debug::DebugInfo;
use super::names::Names;
use super::placement::Home;
use super::roles::{Role, Travel};
use super::symbols::{Id, Symbols, Use};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Home,
    Copy,
    Import,
    Declaration,
}

#[derive(Default)]
pub struct Contents {
    /// In the order that they are written in.
    pub symbols: Vec<(Id, Form)>,
    pub weight: u64,
    /// Whether it is the shard with all that belongs to the module and to no symbol.
    pub has_remainder: bool,
}

impl Contents {
    pub fn everything(symbols: &Symbols, weight: u64) -> Self {
        let all = symbols.all.iter().enumerate().filter(|(_, symbol)| symbol.used_list().is_none());
        let form = |defined| if defined { Form::Home } else { Form::Declaration };
        Self {
            symbols: all.map(|(id, symbol)| (id, form(symbol.is_defined()))).collect(),
            weight,
            has_remainder: true,
        }
    }
}

pub fn gather(
    symbols: &Symbols,
    roles: &[Role],
    names: &Names,
    mut homes: Vec<Home>,
    debug: Option<&DebugInfo>,
) -> Vec<Contents> {
    let gather = |home: Home| {
        let mut forms = close(symbols, roles, &home.members);
        // For `'file.c'::name`, gdb looks in whichever of the file's units it likes.
        for &id in debug.iter().flat_map(|debug| &debug.everywhere) {
            forms.entry(id).or_insert(Form::Declaration);
        }
        let mut held: Vec<(Id, Form)> = forms.into_iter().collect();
        // clang writes a static function after its first use, so text order shifts at an edit.
        held.sort_unstable_by_key(|&(id, _)| {
            let symbol = &symbols.all[id];
            // A `blockaddress` of a numbered block must come before that block's function.
            (symbol.is_function(), symbol.is_ordered.then_some(id), &names[id])
        });
        Contents { symbols: held, weight: home.weight, has_remainder: false }
    };
    // The remainder of the debug information changes with nearly every line that moves.
    if debug.is_some() || homes.is_empty() {
        homes.push(Home::default());
    }
    let mut shards: Vec<Contents> = homes.into_par_iter().map(gather).collect();
    shards.last_mut().expect("there is one").has_remainder = true;
    shards
}

fn close(symbols: &Symbols, roles: &[Role], members: &[Id]) -> HashMap<Id, Form> {
    let mut forms: HashMap<Id, Form> = members.iter().map(|&id| (id, Form::Home)).collect();
    let mut work = members.to_vec();
    while let Some(id) = work.pop() {
        let user = &symbols.all[id];
        for &(used, kind) in &user.uses {
            // Once the function that takes a callback is inlined, the callback can be too.
            let is_called = matches!(kind, Use::Call | Use::Argument);
            let is_wanted = user.is_function() && (is_called || !symbols.all[used].is_function());
            let form = match roles[used].travel {
                Travel::Copied => Form::Copy,
                Travel::Imported if is_wanted => Form::Import,
                _ => Form::Declaration,
            };
            let held = forms.entry(used).or_insert(Form::Declaration);
            if *held == Form::Declaration && form != Form::Declaration {
                *held = form;
                work.push(used);
            }
        }
    }
    forms
}
