package regate.pod_shape.quantities_test

import data.regate.pod_shape.quantities

test_respelled[want] if {
	some want, spellings in {
		"500m": [0.5, "0.5", ".5", "+0.50", "500m", "5e-1", "500000u", "0.4991"],
		"1m": ["1n", "0.0001"],
		"0": [0, "0", "0.0", "0Mi"],
		"2": [2, "2.", "002", "2000m"],
		"1000": ["1k", "1e3", "1E+3"],
		"1Gi": ["1024Mi", 1073741824, "1048576Ki"],
		"1536Mi": ["1.5Gi"],
		"1181116006400m": ["1.1Gi"],
		"1Pi": ["1024Ti"],
		"8999999999999999": ["8999999999999999"],
	}
	every spelling in spellings {
		quantities.respelled("container.resources.limits.cpu", spelling) == want
	}
}

test_left_as_written[text] if {
	some text in ["", "m", "-1", "1K", "1gi", "1e99", "1E", "8Ei", "1e-99"]
	quantities.respelled("container.resources.limits.cpu", text) == text
}

test_other_fields_are_no_quantities if quantities.respelled("env.value", "0.5") == "0.5"
