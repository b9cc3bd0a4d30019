//! The stored form of analyses: 32-bit numbers, little end first.

pub fn write_numbers(numbers: &[u32], out: &mut Vec<u8>) {
    out.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
}

pub fn to_bytes(numbers: &[u32]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(4 * numbers.len());
    write_numbers(numbers, &mut bytes);
    bytes
}

pub fn read_numbers(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}
