//! Estimates sizes in the unit of LLVM's inliner: one simple instruction.

/// What LLVM charges for a call, without its arguments.
pub const CALL: u32 = 6;

pub fn of_body(body: &[u8]) -> u32 {
    let mut from = 0;
    let lines = memchr::memchr_iter(b'\n', body).map(|end| {
        let line = &body[from..end];
        from = end + 1;
        line
    });
    lines.map(of_line).fold(0, u32::saturating_add)
}

/// Data costs the compiler far less than code, byte for byte.
pub fn of_data(initialiser: &[u8]) -> u32 {
    1 + initialiser.len() as u32 / 256
}

fn of_line(line: &[u8]) -> u32 {
    let Some(mut rest) = line.strip_prefix(b"  ") else { return 0 };
    if rest.starts_with(b"%") {
        rest = memchr::memchr(b'=', rest).and_then(|at| rest.get(at + 2..)).unwrap_or_default();
    }
    let word = &rest[..rest.iter().position(|&byte| byte == b' ').unwrap_or(rest.len())];
    match word {
        // A case of a switch; other indented lines are debug records and the ends of invokes.
        [] => u32::from(rest.starts_with(b"  i")),
        b"phi" | b"alloca" | b"ret" | b"unreachable" | b"]" | b"freeze" | b"extractvalue"
        | b"bitcast" | b"ptrtoint" | b"inttoptr" | b"trunc" | b"zext" | b"sext" => 0,
        b"br" => u32::from(!rest.starts_with(b"br label")),
        // Constant offsets fold into addressing modes.
        b"getelementptr" => u32::from(memchr::memmem::find(rest, b", i64 %").is_some()),
        b"call" | b"tail" | b"musttail" | b"notail" | b"invoke" => of_call(rest),
        _ => 1,
    }
}

fn of_call(call: &[u8]) -> u32 {
    let callee = &call[memchr::memchr(b'@', call).unwrap_or(0)..];
    match callee.strip_prefix(b"@llvm.") {
        Some(name) => {
            let free = ["lifetime", "dbg", "expect", "assume", "is.constant", "objectsize"];
            u32::from(!free.iter().any(|free| name.starts_with(free.as_bytes())))
        }
        None => {
            let arguments = &callee[..memchr::memrchr(b')', callee).unwrap_or(0)];
            CALL + 1 + memchr::memchr_iter(b',', arguments).count() as u32
        }
    }
}
