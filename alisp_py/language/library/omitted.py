"""What to write instead of the Common Lisp that ALisp leaves out, and of the words of other languages."""

_GROUPS = {
    "programs are deterministic: leave the decision to `choice` or `choose`, and chance to the environment": (
        "random make-random-state get-universal-time get-internal-real-time sleep"
    ),
    "programs have no input or output: see values with `alisp eval`, or stop with (error ...)": (
        "print princ prin1 pprint terpri fresh-line write write-line write-string write-char read read-line read-char"
        " read-from-string open close with-open-file with-output-to-string with-input-from-string warn trace"
        " time describe"
    ),
    "data is immutable: build a new list, with cons, append or substitute, and assign that to a variable": (
        "rplaca rplacd nconc nreconc nsubst nsubstitute nunion nintersection nset-difference fill replace map-into remf"
    ),
    "a function has one value: return a list and take it apart with destructuring-bind; for a remainder, use mod": (
        "values values-list multiple-value-bind multiple-value-list multiple-value-call multiple-value-setq"
        " multiple-value-prog1 nth-value"
    ),
    "there are no arrays: use a list, and read it with nth": (
        "make-array vector aref svref vectorp arrayp array-dimension array-dimensions vector-push vector-push-extend"
        " vector-pop make-sequence"
    ),
    "there are no hash tables: use an association list, with acons and assoc": (
        "make-hash-table gethash remhash maphash clrhash hash-table-count hash-table-p"
    ),
    "there are no structures or classes: use a list, or a property list with getf": (
        "defstruct defclass defmethod defgeneric make-instance slot-value with-slots deftype"
    ),
    "there are no characters: use a string, and subseq for a part of it": (
        "char schar char= char< char-code code-char char-upcase char-downcase characterp digit-char-p alpha-char-p"
        " make-string"
    ),
    "leave a loop with (return), and any form with block and return-from": "break catch throw tagbody go prog prog*",
    "an error always ends the program: test for the case beforehand": (
        "handler-case handler-bind ignore-errors unwind-protect restart-case define-condition signal cerror"
    ),
    "there are no packages: bring in another file with (include ...)": (
        "defpackage in-package use-package export require provide load"
    ),
    "define a macro at the top level with defmacro": (
        "macrolet symbol-macrolet define-symbol-macro define-compiler-macro define-modify-macro defsetf eval-when"
    ),
    "code is fixed before a program runs: pass a function with #'name or lambda": (
        "eval compile macroexpand macroexpand-1 symbol-function fdefinition symbol-value set boundp fboundp makunbound"
        " progv symbol-plist"
    ),
    "there are no complex numbers: use a list of two numbers": "complex realpart imagpart conjugate phase cis",
    "declarations change nothing in ALisp: remove it": "declaim proclaim locally",
    "test a value's type with typep, or a predicate such as integerp": "type-of subtypep",
    "use ecase or etypecase": "ccase ctypecase",
    "write it with loop, or with equal and subseq": "search mismatch tree-equal sublis subst-if ldiff tailp mapl",
}

OMITTED: dict[str, str] = {name: hint for hint, names in _GROUPS.items() for name in names.split()}

FOREIGN_FUNCTIONS = {
    "while": "(loop while TEST do FORM...)",
    "until": "(loop until TEST do FORM...)",
    "repeat": "(loop repeat COUNT do FORM...)",
    "for": "(loop for X in LIST do FORM...)",
    "range": "(loop for I below COUNT collect I)",
    "==": "= for numbers, and equal for anything else",
    "!=": "/= for numbers, and (not (equal ...)) for anything else",
    "%": "mod",
    "//": "floor",
    "**": "expt",
    "&&": "and",
    "!": "not",
    "len": "length",
    "filter": "remove-if-not",
    "begin": "progn",
    "set!": "setq",
    "else": "(if TEST THEN ELSE), or t as the last test of a cond",
}
FOREIGN_VARIABLES = {"true": "t", "false": "nil", "none": "nil", "else": FOREIGN_FUNCTIONS["else"]}
