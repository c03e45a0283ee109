from checking import each
each(r'''
"a b  c ".split(), " a b c ".split(None, 1), " a b c ".rsplit(None, 1), "a,b,,c".split(",", 2), "a,b,c".rsplit(",", 1), "".split(",")
"a\rb\r\nc\x0bd\n".splitlines(), "a\r\n\nb".splitlines(True), b"a\x0bb\rc".splitlines(), "a=b=c".partition("="), "abc".rpartition("=")
"a".split("")
"héllo".find("l"), "héllo".rfind("l", 0, -2), "abc".find("", 4), "aaa".count("aa"), "abc".count(""), "abc".startswith(("x", "b"), 1), "abc".endswith("b", 0, 2)
"abc".index("z")
"abc".startswith(1)
"aaa".replace("a", "b", 2), "ab".replace("", "-"), " xa ".strip(), "xxay".strip("xy"), "ab".removeprefix("a"), "-".join("abc"), "a\tb\n\tc".expandtabs(4)
",".join([1])
"a".center(4, "*"), "ab".center(5), "a".ljust(3), "a".rjust(3, "0"), "-1".zfill(4)
"they're ßig".title(), "ΟΔΟΣ".lower(), "aB".swapcase(), "hELLO".capitalize(), "Straße".casefold(), "ß".upper(), b"\xe9a".upper()
[(s.isalpha(), s.isdigit(), s.isdecimal(), s.isalnum(), s.isspace(), s.istitle(), s.isupper(), s.isidentifier()) for s in ("", "é", "²", "12", " \n", "Ab Cd", "A1")]
"abc".translate(str.maketrans("ab", "xy", "c")), "a".translate({97: "zz"}), b"abc".translate(bytes.maketrans(b"a", b"x"), b"c")
"it's", 'say "x"', "\x00\u200b\xa0é\\", ascii("é😀"), str(b"a"), str(b"\xc3\xa9", "utf-8"), b"'\xff\n"
"é".encode(), "é".encode("latin-1"), "é".encode("ascii", "replace"), b"\xffa".decode(errors="replace"), b"\x01\x02\x03".hex(":", 2), bytes.fromhex("01 ff")
"é".encode("ascii")
b"\xff".decode()
bytes(2), bytes([1, 2]), bytes("a", "ascii"), b"a b".split(), b",".join([b"a", bytearray(b"b")]), b"abc".find(98), b"%d %s" % (1, b"a")
bytes("a")
bytearray([256])
b = bytearray(b"abc");; b.append(100);; b[0] = 65;; b[1:3] = b"xyz";; b += b"!";; del b[::3];; b, b.upper(), b[1:], b == b"xyd!", b"a" + b, b.pop(), list(b), len(b), 120 in b
[format(1234.5678, s) for s in ("", ",.2f", "12.3e", "<10.1f", "+g", ".3", "010,.0f", "#.0f", ".1%", "*^14_.1f", "E")]
[format(255, s) for s in ("08b", "#x", "#010X", "_b", "c", ",", " d", "=+6", ".1f", "09,", "o")], format(True, ""), format(True, "3")
format(-0.001, "z.1f"), format(float("nan"), "+F"), format(float("-inf"), "06"), format(1e16, "10"), format(1.0, "#g"), format(100.0, ".3"), format(1 + 2j, ".1f"), format(2j, "5")
format("abc", ".2"), format("a", "^5"), format("a", "03"), f"{'é'!a:>8}", f"{3.14159:{7}.{3}}"
format("a", "d")
format(1, ".2d")
format(None, "5")
format(1, "5 d")
"{} {!r:>5} {x[0]} {x[1].real:{w}}".format(1, "a", x=(2, 3), w=4), "{1}{0}{{}}".format("a", "b"), "{a}".format_map({"a": 1})
"{} {0}".format(1)
"{2}".format(1)
"{".format()
"{a}".format()
"%5d|%-5s|%05.1f|%+x|%#o|%c|%r|%%|%.3d|%*s|%e|%G" % (3.9, "a", 2.25, 255, 8, 65, "s", 7, 3, "b", 1.5, 1e-10), "%(a)s" % {"a": (1,)}, "%s" % [1]
"%d" % "a"
"%s %s" % (1,)
"%s" % (1, 2)
"%y" % 1
print(1, 2, sep="-", end="!\n")
''')
