// For the browser's code in cli/viewer, and for the tests' own JavaScript.
import javascript from "@eslint/js";

export default [
    javascript.configs.recommended,
    {
        rules: {
            // The type checker knows the browser's globals, and finds undefined names.
            "no-undef": "off",
            eqeqeq: "error",
            "no-eval": "error",
            "no-shadow": "error",
            "no-var": "error",
            "prefer-const": "error",
            "no-restricted-properties": [
                "error",
                ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
                    property,
                    message: "Names from a profile must stay text: use element() from dom.js.",
                })),
            ],
        },
    },
];
