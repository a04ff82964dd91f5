# Asks an outside service that speaks ImageReview. It says yes, says no, or fails to answer.
package regate.image_policy

# Nothing that is denied anyway waits for the network, so no outage can stand in for that denial.
consulted if {
	input.parameters.verifierUrl
	count(new_uses) > 0
	count(complaint) == 0
}

image_review := {
	"apiVersion": "imagepolicy.k8s.io/v1alpha1",
	"kind": "ImageReview",
	"spec": {
		"namespace": object.get(input.review, "namespace", ""),
		"containers": [{"image": use.image} | some use in new_uses],
		"annotations": {key: value |
			some key, value in pod.metadata.annotations
			contains(key, ".image-policy.k8s.io/")
			key != mark
		},
	},
}

call := {
	"method": "post",
	"url": input.parameters.verifierUrl,
	"headers": {"Content-Type": "application/json", "Accept": "application/json"},
	"body": image_review,
	"timeout": sprintf("%vs", [object.get(input.parameters, "verifierTimeoutSeconds", 2)]),
	"force_json_decode": true,
	"raise_error": false,
}

trust := {"tls_ca_cert": input.parameters.verifierCaCert} if {
	input.parameters.verifierCaCert
} else := {}

response := http.send(object.union(call, trust)) if consulted

succeeded if {
	response.status_code >= 200
	response.status_code < 300
}

approved if {
	succeeded
	response.body.status.allowed == true
}

# A "no" counts whatever HTTP status it comes with, and an ImageReview that lacks a "yes" is one.
refused if response.body.status.allowed == false

refused if {
	succeeded
	is_image_review(response.body)
	not approved
}

is_image_review(body) if body.kind == "ImageReview"

is_image_review(body) if is_object(body.status)

unanswered if {
	consulted
	not approved
	not refused
}

refusal_reason := reason if {
	reason := response.body.status.reason
	is_string(reason)
	reason != ""
} else := "it gave no reason"

# The URL may hold a token, and whoever creates a pod reads this.
outage := regex.replace(response.error.message, `https?://[^\s"]+`, "verifierUrl") if {
	response.status_code == 0
} else := sprintf("it sent HTTP status %v and no verdict", [response.status_code]) if {
	response.status_code
} else := "it could not be called"
