//! `printf`, from the call to the text.

use crate::machine::{Built, Range, zeros};

#[test]
fn every_conversion_is_formatted_as_in_c() {
    let rows = [
        (
            r#""%d %i %u %ld", -5, 7, -1, 1L << 40"#,
            "-5 7 4294967295 1099511627776",
        ),
        (
            r#""[%5d|%-5d|%05d|%+d|% d|%.3d|%8.3d|%.0d]", 1, 2, -3, 4, 5, 6, -7, 0"#,
            "[    1|2    |-0003|+4| 5|006|    -007|]",
        ),
        (
            r#""%o %#o %x %#X %#x %#06x", 8, 8, 255, 255, 0, 10"#,
            "10 010 ff 0XFF 0 0x000a",
        ),
        (
            r#""%hhd %hu %lx", 511, -1, -1L"#,
            "-1 65535 ffffffffffffffff",
        ),
        (
            r#""%f %.0f %#.0f %08.2f %+.1f", 1.5f, 2.5, 3.0, -3.14159, 0.25"#,
            "1.500000 2 3. -0003.14 +0.2",
        ),
        (
            r#""%e %.2E %.0e", 12345.678, 1e-100, 0.0"#,
            "1.234568e+04 1.00E-100 0e+00",
        ),
        (
            r#""%g %g %G %.3g %#g %g", 100000.0, 1e6, 1e-5, 999.9, 1.0, 0.0001"#,
            "100000 1e+06 1E-05 1e+03 1.00000 0.0001",
        ),
        (
            r#""%a %A %.1a %.0a %a", 1.0, -0.75, 1.96875, 1.5, 0.0"#,
            "0x1p+0 -0X1.8P-1 0x2.0p+0 0x2p+0 0x0p+0",
        ),
        (
            r#""%f %E %05f %g", INFINITY, -INFINITY, NAN, -0.0"#,
            "inf -INF   nan -0",
        ),
        (
            r#""%c%3c|%s|%-4s|%.2s|%%", 'a', 'b', "text", "ab", "cut""#,
            "a  b|text|ab  |cu|%",
        ),
        (
            r#""%v3hhd %#v2lx", (char3)(1, -2, 3), (ulong2)(16, 255)"#,
            "1,-2,3 0x10,0xff",
        ),
        (
            r#""%.1v4hlf %v2hg %d", (float4)(1, 2, 3, 4), (half2)(0.5f, 8), 9"#,
            "1.0,2.0,3.0,4.0 0.5,8 9",
        ),
        (r#""%*d|%.*f", -4, 1, 2, 0.125"#, "1   |0.12"),
        (r#""%p", (global void *)0x1234"#, "0x1234"),
        (r#"get_global_id(0) ? "no" : "chosen %d", 1"#, "chosen 1"),
    ];
    let calls: String = rows
        .iter()
        .map(|(call, _)| format!("printf({call}); printf(\"\\n\");\n"))
        .collect();
    let built = Built::new(&format!("kernel void k() {{ {calls} }}"));
    for outcome in built.run("k", Range::linear(1, 1), &[]) {
        assert_eq!(
            outcome.printed.lines().collect::<Vec<_>>(),
            rows.map(|row| row.1)
        );
    }
}

#[test]
fn a_full_buffer_loses_only_output() {
    let built = Built::new(
        r#"kernel void k(global int *o) { for (int i = 0; i < 4; i++) o[i] = printf("%d %ld;", i, 5L); }
           kernel void silent() {}"#,
    );
    assert!(!built.kernel("silent").prints);
    let range = Range {
        printf_capacity: 88,
        ..Range::linear(1, 1)
    };
    for outcome in built.run("k", range, &[zeros::<i32>(4)]) {
        assert_eq!(outcome.printed, "0 5;1 5;");
        assert_eq!(outcome.read::<i32>(0), [0, 0, -1, -1]);
    }
}
