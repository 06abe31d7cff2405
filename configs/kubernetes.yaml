# Runs /data/job.toml on four pods. It needs an image that holds graphmill, a ReadWriteMany claim
# named graphmill-data that holds the job, its inputs and kubernetes.toml, and a secret:
#
#   kubectl create secret generic graphmill --from-literal=secret="$(openssl rand -hex 32)"
#   kubectl apply -f configs/kubernetes.yaml
apiVersion: v1
kind: Service
metadata:
  name: graphmill
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    job-name: graphmill
---
apiVersion: batch/v1
kind: Job
metadata:
  name: graphmill
spec:
  completionMode: Indexed
  completions: 4 # as `processes` in kubernetes.toml
  parallelism: 4
  backoffLimit: 8 # one fault ends all four pods, so this allows two reruns
  template:
    spec:
      subdomain: graphmill
      restartPolicy: Never
      containers:
        - name: graphmill
          image: graphmill # yours
          command: [graphmill, run, /data/job.toml, --config, /data/kubernetes.toml]
          resources:
            limits: { cpu: "16", memory: 32Gi }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: scratch, mountPath: /scratch }
            - { name: secret, mountPath: /run/secrets/graphmill, readOnly: true }
      volumes:
        - { name: data, persistentVolumeClaim: { claimName: graphmill-data } }
        - { name: scratch, emptyDir: {} }
        - { name: secret, secret: { secretName: graphmill } }
