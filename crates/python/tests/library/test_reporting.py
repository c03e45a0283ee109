from checking import each
import io, json, logging, os, string, sys, traceback, warnings

logging.basicConfig(stream=sys.stdout, level="INFO")
log = logging.getLogger("train.loop")
def warned(*actions):
    with warnings.catch_warnings(record=True) as caught:
        for action in actions: warnings.filterwarnings(*action)
        for _ in range(2): warnings.warn("Slow path")
        warnings.warn("old", FutureWarning)
    return [(w.category.__name__, str(w.message), w.lineno) for w in caught]
each(r'''
log.info("step %d", 3), log.debug("hidden"), logging.warning("root"), log, log.parent, logging.getLevelName(20)
h = logging.StreamHandler(sys.stdout);; h.setFormatter(logging.Formatter("[%(levelname)-8s] %(funcName)s %(message)s %(rank)d"));; log.addHandler(h);; log.error("a", extra={"rank": 1})
logging.getLogger("train").setLevel(logging.ERROR);; log.isEnabledFor(logging.INFO), log.getEffectiveLevel()
warned(), warned(("always",)), warned(("ignore", ".*slow"))
warned(("error", "", FutureWarning))
traceback.format_exception_only(KeyError("a"))
json.dumps({"a": [1, 2.5, None, True], 3: ("é\n\"😀", float("inf")), None: {}})
print(json.dumps({"b": [1, {"c": []}], "a": "é"}, indent=2, sort_keys=True, ensure_ascii=False))
json.dumps([{1}], default=list, separators=(",", ":"))
json.dumps({1})
json.loads(' {"a": [1, -2.5e1, "x\\n\\u00e9\\ud83d\\ude00", null, false, -Infinity], "b": {}} ')
json.loads("[1,]")
json.loads('{"a" 1}')
json.loads("1 2")
json.loads('"abc')
s = io.StringIO("ab\ncd");; s.readline(), s.tell(), s.write("X"), s.getvalue(), s.seek(0), list(s), s.close()
s.read()
b = io.BytesIO(b"ab");; b.seek(4), b.write(b"c"), b.getvalue()
os.path.join("a", "b/", "c"), os.path.join("a", "/b"), os.path.split("/a//b"), os.path.splitext("a/.b.tar.gz"), os.path.splitext(".rc"), os.path.normpath("/a/../../b/./c/")
os.environ["RATE"] = "2";; os.getenv("RATE"), os.environ.get("NO SUCH", 1), os.environ.pop("RATE")
os.environ["RATE"] = 2;; 0
string.printable, string.capwords("ab  cd")
sys.version_info >= (3, 11), sys.version_info.minor, sys.maxsize, sys.float_info.epsilon, sys.stdout.write("x\n"), sys.exc_info()
sys.exit(3)
''')
