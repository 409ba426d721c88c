# Several corpora as one. The settings of `custom` apply to each of them.
defaults:
  - custom
  - _self_

_target_: signdet.preparation.several.SeveralCorpora
_recursive_: false  # an entry may name its class, which is built with the entry's folder
root: .  # the folder that their paths count from
corpora: []  # folders, or entries such as {root: DIR, partial: true}
# Whether a signer id means one person in all corpora.
same_signers: null  # null stops and asks, if two corpora have the same id
