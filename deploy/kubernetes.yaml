# A shared daemon. Push the Dockerfile's image to your registry and name it below, then:
#   deploy/make-credentials.sh deploy/credentials phid phid.NAMESPACE.svc
#   kubectl create secret generic phid --from-file=deploy/credentials
#   kubectl apply -f deploy/kubernetes.yaml
apiVersion: v1
kind: Service
metadata:
  name: phid
spec:
  selector: { app.kubernetes.io/name: phid }
  # A client then comes back to the replica that has its functions.
  sessionAffinity: ClientIP
  ports:
    - { name: grpc, port: 7443, targetPort: grpc }
    - { name: metrics, port: 9464, targetPort: metrics }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: phid
spec:
  serviceName: phid
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/name: phid }
  template:
    metadata:
      labels: { app.kubernetes.io/name: phid }
    spec:
      automountServiceAccountToken: false
      # They would be variables named PHID_*, as the settings are.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 300
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: phid
          image: phid:0.1.0
          args: ["serve", "--listen", "0.0.0.0:7443", "--metrics", "0.0.0.0:9464"]
          env:
            - { name: PHID_CACHE_SIZE, value: 8GiB }
            - { name: PHID_CACHE_MEMORY, value: 1GiB }
            - { name: PHID_REQUEST_MEMORY, value: 1GiB }
          ports:
            - { name: grpc, containerPort: 7443 }
            - { name: metrics, containerPort: 9464 }
          # These need no credentials, and the kubelet does not check the certificate.
          startupProbe:
            httpGet: { scheme: HTTPS, port: metrics, path: /healthz }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { scheme: HTTPS, port: metrics, path: /healthz }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { scheme: HTTPS, port: metrics, path: /readyz }
            timeoutSeconds: 5
          lifecycle:
            # Lets the Service forget the pod before SIGTERM.
            preStop:
              exec: { command: ["sleep", "5"] }
          resources:
            requests: { cpu: "2", memory: 4Gi }
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: cache, mountPath: /var/cache/phid }
            - { name: credentials, mountPath: /etc/phid, readOnly: true }
      volumes:
        - name: credentials
          secret: { secretName: phid, defaultMode: 288 } # 0440
  volumeClaimTemplates:
    - metadata:
        name: cache
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
