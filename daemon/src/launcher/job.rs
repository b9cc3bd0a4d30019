//! A `clang -cc1` line, read with the help of the [flag table](super::flags).

use bstr::ByteSlice;
use bytes::Bytes;
use phid_proto::v1::Invocation;
use phid_proto::{bytes_of, path_of};

use super::Reason;
use super::flags::{self, Role};

pub struct Job {
    pub flags: Vec<Flag>,
}

#[derive(Clone)]
pub struct Flag {
    pub role: Role,
    pub name: Bytes,
    pub value: Bytes,
    /// Whether the value is an argument of its own.
    is_separate: bool,
}

impl Flag {
    fn arguments(&self) -> Vec<Bytes> {
        match self.is_separate {
            true => vec![self.name.clone(), self.value.clone()],
            false => vec![[&self.name[..], &self.value].concat().into()],
        }
    }

    /// As one string, with this value.
    pub fn spell(&self, value: &[u8]) -> Bytes {
        let gap: &[u8] = if self.is_separate && !value.is_empty() { b" " } else { b"" };
        [&self.name, gap, value].concat().into()
    }

    pub fn text(&self) -> String {
        self.spell(&self.value).as_bstr().to_string()
    }
}

/// Takes what is particular to one source out of the arguments that follow `-cc1`. Fails unless
/// it is what the client found, since for the next source the client's word is all there is.
pub fn template(arguments: &[Bytes], invocation: &Invocation) -> Option<Vec<Bytes>> {
    let (source, flags) = arguments.split_last()?;
    let (mut template, mut targets) = (Vec::new(), Vec::new());
    let mut has_depfile = false;
    let mut rest = flags.iter().cloned();
    while let Some(flag) = rest.next() {
        if flag == "-MT" {
            targets.push(rest.next()?);
            continue;
        }
        template.push(flag.clone());
        has_depfile |= flag == "-dependency-file";
        match flags::meaning(&flag).filter(|meaning| meaning.takes_next).map(|m| m.role) {
            Some(Role::PerFile) if rest.next() != per_file_value(&flag, invocation) => return None,
            Some(Role::PerFile) => template.push(Bytes::new()),
            Some(_) => template.push(rest.next()?),
            None => {}
        }
    }
    let agrees = *source == invocation.source
        && targets == invocation.targets
        && has_depfile == invocation.depfile.is_some();
    agrees.then_some(template)
}

fn per_file_value(flag: &[u8], invocation: &Invocation) -> Option<Bytes> {
    match flag {
        b"-o" => Some(invocation.output.clone()),
        b"-dependency-file" => invocation.depfile.clone(),
        _ => path_of(&invocation.source).file_name().map(bytes_of),
    }
}

impl Job {
    pub fn parse(template: &[Bytes]) -> Result<Self, Reason> {
        let mut flags = Vec::with_capacity(template.len());
        let mut rest = template.iter().cloned();
        while let Some(argument) = rest.next() {
            let option = if argument == "-mllvm" { rest.next() } else { None };
            let joined = option.as_ref().map(|option| [b"-mllvm=", &option[..]].concat());
            let spelling = joined.as_deref().unwrap_or(&argument);
            let refuse = |name| Reason::about(name, spelling.as_bstr());
            let meaning = flags::meaning(spelling).ok_or_else(|| refuse("unsupported-flag"))?;
            if let Role::PassThrough(name) = meaning.role {
                return Err(refuse(name));
            }
            let separate = option.or_else(|| meaning.takes_next.then(|| rest.next()).flatten());
            let (name, is_separate) = (argument.clone(), separate.is_some());
            let (name, value) = match separate {
                Some(value) => (name, value),
                None => (name.slice(..meaning.name_len), name.slice(meaning.name_len..)),
            };
            flags.push(Flag { role: meaning.role, name, value, is_separate });
        }
        let job = Self { flags };
        job.check().map(|()| job)
    }

    fn check(&self) -> Result<(), Reason> {
        let (language, triple) = (self.language(), self.triple());
        let is_in_sysroot = |folder: &[u8]| folder.starts_with(b"=") || folder.starts_with(b"$");
        if !matches!(language, b"c" | b"c++") {
            Err(Reason::about("other-language", language.as_bstr()))
        } else if ["apple", "windows", "haiku"].iter().any(|system| triple.contains_str(system)) {
            // Their headers are also looked for in places that no flag names.
            Err(Reason::about("other-system", triple.as_bstr()))
        } else if let Some(folder) = self.values(Role::SearchFolder).find(|f| is_in_sysroot(f)) {
            Err(Reason::about("unsupported-flag", format_args!("-I{}", folder.as_bstr())))
        } else {
            Ok(())
        }
    }

    /// The value of the last flag with this name.
    pub fn value(&self, name: &str) -> Option<&[u8]> {
        self.flags.iter().rfind(|flag| flag.name == name).map(|flag| &flag.value[..])
    }

    pub fn values(&self, role: Role) -> impl Iterator<Item = &[u8]> {
        self.flags.iter().filter(move |flag| flag.role == role).map(|flag| &flag.value[..])
    }

    pub fn language(&self) -> &[u8] {
        self.value("-x").unwrap_or_default()
    }

    fn triple(&self) -> &[u8] {
        self.value("-triple").unwrap_or_default()
    }

    pub fn sysroot(&self) -> &[u8] {
        self.value("-isysroot").unwrap_or(b"/")
    }

    /// Each `NAME=VALUE` of a `-D`.
    pub fn macros(&self) -> impl Iterator<Item = &[u8]> {
        self.flags.iter().filter(|flag| flag.name == "-D").map(|flag| &flag.value[..])
    }

    pub fn fixes_time(&self) -> bool {
        self.value("-source-date-epoch").is_some()
    }

    pub fn is_optimized(&self) -> bool {
        self.value("-O").is_some_and(|level| level != b"0")
    }

    /// Every folder that a header may be looked for in, but for that of its includer.
    pub fn search_folders(&self) -> Vec<Vec<u8>> {
        let mut folders: Vec<_> = self.values(Role::SearchFolder).map(<[u8]>::to_vec).collect();
        // For Linux, the driver names them all.
        if !self.triple().contains_str("linux") {
            let sysroot = self.sysroot().trim_end_with(|c| c == '/');
            folders.extend(
                [&b"/usr/local/include"[..], b"/usr/include"].map(|f| [sysroot, f].concat()),
            );
            folders.extend(self.value("-resource-dir").map(|dir| [dir, b"/include"].concat()));
        }
        folders
    }

    /// Those that the driver did not add for the system's own headers.
    pub fn user_search_folders(&self) -> impl Iterator<Item = &[u8]> {
        let folders = self.flags.iter().filter(|flag| flag.role == Role::SearchFolder);
        folders.filter(|flag| !flag.name.starts_with(b"-internal-")).map(|flag| &flag.value[..])
    }

    /// The files that flags make the compiler read.
    pub fn named_files(&self) -> impl Iterator<Item = &[u8]> {
        let naming = self.flags.iter().filter(|flag| matches!(flag.role, Role::WholeWithFile(_)));
        naming.map(|flag| &flag.value[..])
    }

    /// Why these flags rule out shards, if they do.
    pub fn needs_whole(&self) -> Option<Reason> {
        let by_flag = self.flags.iter().find_map(|flag| match flag.role {
            Role::Whole(name) | Role::WholeWithFile(name) => Some(Reason::about(name, flag.text())),
            _ => None,
        });
        let triple = self.triple();
        let can_merge = (triple.starts_with(b"x86_64-") || triple.starts_with(b"aarch64-"))
            && !triple.ends_with(b"32");
        by_flag.or_else(|| (!can_merge).then(|| Reason::about("other-target", triple.as_bstr())))
    }

    /// Whether the driver copied its own command line into this one.
    pub fn records_command(&self) -> bool {
        self.values(Role::Whole("recorded-command")).next().is_some()
    }

    /// The arguments that the driver would have run, but that write to standard output.
    pub fn whole_arguments(&self, invocation: &Invocation) -> Vec<Bytes> {
        let invocation = &Invocation { output: "-".into(), ..invocation.clone() };
        let mut arguments = vec!["-cc1".into()];
        for flag in &self.flags {
            let mut flag = flag.clone();
            if flag.role == Role::PerFile {
                flag.value = per_file_value(&flag.name, invocation).unwrap_or_default();
            } else if flag.role == Role::Whole("recorded-command") {
                flag.value = flag.value.replacen(" -###", "", 1).into();
            }
            arguments.extend(flag.arguments());
        }
        arguments.extend(invocation.targets.iter().flat_map(|name| ["-MT".into(), name.clone()]));
        arguments.push(invocation.source.clone());
        arguments
    }

    /// Arguments that write the unoptimised IR instead.
    pub fn front_end_arguments(&self, invocation: &Invocation) -> Vec<Bytes> {
        self.arguments_for(&["-emit-llvm", "-disable-llvm-passes"], invocation)
    }

    /// Arguments that only preprocess, and print nothing.
    pub fn preprocessor_arguments(&self, invocation: &Invocation) -> Vec<Bytes> {
        self.arguments_for(&["-Eonly"], invocation)
    }

    fn arguments_for(&self, action: &[&'static str], invocation: &Invocation) -> Vec<Bytes> {
        let mut arguments = self.whole_arguments(invocation);
        arguments.retain(|argument| argument != "-emit-obj" && argument != "-emit-llvm-bc");
        arguments.extend(action.iter().copied().map(Bytes::from));
        arguments
    }

    pub fn back_end_arguments(&self) -> Vec<std::ffi::OsString> {
        let flags = self.flags.iter().filter(|flag| flag.role == Role::BackEnd);
        flags.flat_map(Flag::arguments).map(|argument| path_of(&argument).into()).collect()
    }
}
