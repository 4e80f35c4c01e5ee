// The verse engine's fold, for an app that searches offline: one key for the spellings of a word.

const KIN = {
  ...{ æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ð: "d", þ: "th", ħ: "h", ı: "i", ß: "ss", ς: "σ" },
  ...{ "ٱ": "ا", "ى": "ي", "ی": "ي", "ک": "ك", "ة": "ه", "ـ": "", "ء": "", "ۥ": "", "ۦ": "" },
};

const DOUBLED = [/([a-z])\1+/g, "$1"];
const ROMANISED = [
  [/w/g, "v"],
  [/z/g, "j"],
  [/q/g, "k"],
  [/ph/g, "f"],
  [/(?<=[bcdgjkprst])h+/g, ""], // aspirates
  [/ee/g, "i"], // vowel length
  [/oo/g, "u"],
  [/(?<=[aeiou])y(?=[aeiou])/g, ""], // a glide between vowels
  [/y/g, "i"],
  DOUBLED,
  [/ai|ei/g, "e"],
  [/au|ou/g, "o"],
  [/(?<=[a-z])[aeiou]+(?:h[aeiou]*|n)?$/g, "a"], // endings
  [/(?<=[a-z][b-df-hj-np-tv-z])[ai](?=[b-df-hj-np-tv-z])/g, ""], // unspoken vowels
  DOUBLED,
];

// JavaScript has no case folding. Lower case differs from it in ß and ς, which KIN makes good, and in a few rare letters.
function plain(word) {
  const letters = word.normalize("NFKD").toLowerCase().normalize("NFKD").match(/[\p{L}\p{N}]/gu) ?? [];
  return letters.map((letter) => KIN[letter] ?? letter).join("");
}

export function fold(word) {
  return ROMANISED.reduce((key, [pattern, replacement]) => key.replace(pattern, replacement), plain(word));
}
