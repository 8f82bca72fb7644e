//! Reads a list of GPUs as CUDA reads `CUDA_VISIBLE_DEVICES`.
//!
//! The entries are all indices or all UUIDs, as the first is. One that names no GPU ends the list,
//! and a GPU that is named twice empties it.

const UUID_PREFIX: &str = "GPU-";

pub fn names_uuids(list: &str) -> bool {
    list.starts_with(UUID_PREFIX)
}

/// The places in `uuids` of the GPUs that `list` names.
pub fn choose(list: &str, uuids: &[Option<[u8; 16]>]) -> Vec<usize> {
    let place = |entry| match names_uuids(list) {
        true => by_uuid(entry, uuids),
        false => by_index(entry).filter(|&index| index < uuids.len()),
    };
    let mut chosen = Vec::new();
    for index in list.split(',').map_while(place) {
        if chosen.contains(&index) {
            return Vec::new();
        }
        chosen.push(index);
    }
    chosen
}

/// As `strtoul` does, this ignores blanks before the number and anything after it.
fn by_index(entry: &str) -> Option<usize> {
    let entry = entry.trim_start();
    let unsigned = entry.strip_prefix(['+', '-']).unwrap_or(entry);
    let digits = unsigned.split(|c: char| !c.is_ascii_digit()).next()?;
    let index = digits.parse().ok()?;
    (index == 0 || !entry.starts_with('-')).then_some(index)
}

/// Any start of a UUID will do, if only one GPU has it.
fn by_uuid(entry: &str, uuids: &[Option<[u8; 16]>]) -> Option<usize> {
    let start = entry.strip_prefix(UUID_PREFIX)?.replace('-', "");
    let start = Some(start.to_ascii_lowercase()).filter(|start| !start.is_empty())?;
    let has_it = |uuid| format!("{:032x}", u128::from_be_bytes(uuid)).starts_with(&start);
    let mut places = (0..uuids.len()).filter(|&index| uuids[index].is_some_and(has_it));
    places.next().filter(|_| places.next().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_read_as_cuda_reads_them() {
        let uuids = [
            Some(0x8932f937_d72c_4106_c12f_20bd9faed9f6_u128),
            Some(0x89aa0000_0000_0000_0000_000000000001),
            None,
            Some(0x0f000000_0000_0000_0000_000000000000),
        ]
        .map(|uuid| uuid.map(u128::to_be_bytes));
        for (list, expected) in [
            ("", &[][..]),
            ("2", &[2]),
            ("3,0,1", &[3, 0, 1]),
            (" 1, +2 ,03,", &[1, 2, 3]),
            ("1gpu,2.5", &[1, 2]),
            ("0,2,-1,1", &[0, 2]),
            ("1,4,0", &[1]),
            ("1,,0", &[1]),
            ("1,99999999999999999999999,0", &[1]),
            ("1,0,1", &[]),
            ("-1", &[]),
            ("NoDevFiles", &[]),
            ("MIG-8932f937", &[]),
            ("GPU-8932f937-d72c-4106-c12f-20bd9faed9f6", &[0]),
            ("GPU-8932f937-d72c-4106-c12f-20bd9faed9f7", &[]),
            ("GPU-0F,GPU-89a,GPU-893", &[3, 1, 0]),
            ("GPU-0f,GPU-89,GPU-893", &[3]),
            ("GPU-893,GPU-8932", &[]),
            ("GPU-", &[]),
            ("GPU-893,1", &[0]),
            ("1,GPU-893", &[1]),
        ] {
            assert_eq!(choose(list, &uuids), expected, "{list:?}");
        }
    }
}
