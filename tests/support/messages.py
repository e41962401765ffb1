"""Made-up messages, well-formed and damaged, from a seeded random generator."""

NAMES = ["a", "b", "m", "item", "p:a", "q:item", "a-b.c_1", "größe", "名前", "n" * 15, "n" * 16, "n" * 40]
TEXTS = [
    *["", " ", "\n  ", "\r\n", "\r", "\t", "1", "plain words that run past sixteen bytes", ">", "]", "/>"],
    *[
        "é",
        "€",
        "😀",
        "Привет, мир",
        "&amp;",
        "&lt;",
        "&gt;",
        "&quot;",
        "&apos;",
        "&#13;",
        "&#x1F600;",
        "&#233;",
    ],
]
SECTIONS = [
    "<!-- <m> - </m> -->",
    "<!---->",
    "<![CDATA[<m>\r\n</m>&]]]>",
    "<![CDATA[]]>",
    "<?do </m> <? <m>?>",
]
PROLOGS = [
    *[""] * 5,
    '<?xml version="1.0"?>',
    "<?xml version='1.0' encoding='utf-8' standalone='yes' ?>\r\n<!-- note -->\n<?style sheet?>",
    '<?xml version="1.0" encoding="UTF-16"?>\n',
    '<?xml version="1.0"?><!-- note --><!DOCTYPE a PUBLIC "[it\'s]" \'>\'>\n<?style sheet?>',
    "<!DOCTYPE a>",
]
DEBRIS = [
    *[bytes([byte]) for byte in b"<>&\"'/=!?-]:; \n\0\x01\x7f\x80\xc3\xff1x#"],
    *[
        b"]]>",
        b"--",
        b"<!--",
        b"<![CDATA[",
        b"<?xml ",
        b"<!DOCTYPE a>",
        b"</a>",
        b"<a>",
        b" a='1'",
        b"&nbsp;",
    ],
    *[b"&#0;", b"&#xD800;", b"&#x110000;", b"\xed\xa0\x80", b"\xef\xbf\xbe", b"\xc0\x80", b"\xef\xbb\xbf"],
    *[
        b" xmlns=''",
        b" xmlns:p=''",
        b" xmlns:='u'",
        b" xmlns:xml='u'",
        b" xml:id='1'",
        b"\xc3\x97",
        b"\xcc\x81",
    ],
]


def text(chance):
    return "".join(chance.choices(TEXTS, k=chance.randrange(3)))


def element(chance, name, depth=3, names=NAMES, sections=SECTIONS):
    tag = name
    for attribute in chance.sample([*NAMES, "xmlns", "xmlns:p"], chance.choice([0, 0, 1, 3])):
        quote, space = chance.choice("\"'"), chance.choice(["", "", " ", "\n"])
        value = "urn:some where" if attribute.startswith("xmlns") else text(chance)
        tag += f" {attribute}{space}={space}{quote}{value}{quote}"
    if chance.random() < 0.15:
        return f"<{tag}{chance.choice(['', ' '])}/>"
    content = text(chance)
    for _ in range(chance.randrange(depth + 1)):
        if sections and chance.random() < 0.25:
            content += chance.choice(sections)
        else:
            content += element(chance, chance.choice(names), depth - 1, names, sections)
        content += text(chance)
    return f"<{tag}>{content}</{name}{chance.choice(['', '', ' '])}>"


def message(chance, root=None, prologs=PROLOGS, **options):
    return (chance.choice(prologs) + element(chance, root or chance.choice(NAMES), **options)).encode()


def damaged(chance, message):
    """Returns the message with a random edit, which usually makes it malformed."""
    at = chance.randrange(len(message) + 1)
    return message[:at] + chance.choice([b"", *DEBRIS]) + message[at + chance.choice([0, 0, 1, 2, 9]) :]
