"""Each ARPAbet phone in the International Phonetic Alphabet, with a word that illustrates it."""

_ENTRIES = [
    entry.split(":")
    for entry in (
        "AA:ɑ:father AE:æ:cat AH:ʌ~ə:cup AO:ɔ:saw AW:aʊ:cow AY:aɪ:my EH:ɛ:bed ER:ɝ:bird EY:eɪ:day"
        " IH:ɪ:sit IY:i:see OW:oʊ:go OY:ɔɪ:boy UH:ʊ:book UW:u:too B:b:bee CH:tʃ:chair D:d:dog"
        " DH:ð:this F:f:fish G:ɡ:go HH:h:hat JH:dʒ:jam K:k:key L:l:leg M:m:man N:n:no NG:ŋ:sing"
        " P:p:pen R:ɹ:red S:s:sun SH:ʃ:shoe T:t:ten TH:θ:thin V:v:van W:w:wet Y:j:yes Z:z:zoo"
        " ZH:ʒ:measure"
    ).split()
]
IPA_SYMBOLS = {phone: symbol for phone, symbol, _ in _ENTRIES}
EXAMPLE_WORDS = {phone: word for phone, _, word in _ENTRIES}
